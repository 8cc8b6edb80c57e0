package shard

// A Load is what [Place] needs to know about one peer.
type Load struct {
	// Held is the number of this job's tasks that the peer has.
	Held int
	// Free is how many more it can take.
	Free int
}

// Place returns the index of the peer that gets the next shard: of those with
// room, the one that holds the fewest, then the one with the most room, then the
// first. If ok is false no peer has room.
//
// Place does not change loads; the caller updates them after each shard.
func Place(loads []Load) (index int, ok bool) {
	var best Load
	for i, load := range loads {
		if load.Free <= 0 {
			continue
		}
		if !ok || load.Held < best.Held || load.Held == best.Held && load.Free > best.Free {
			index, best, ok = i, load, true
		}
	}
	return index, ok
}
