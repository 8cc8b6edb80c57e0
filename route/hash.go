package route

import "hash/fnv"

// hashName is the same in every process, so a new leader routes as the old one did.
func hashName(name string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // a hash never fails to write
	return mix(h.Sum64())
}

// mix is the SplitMix64 finalizer. FNV alone keeps similar names too close.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
