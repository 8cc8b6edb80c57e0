package shard_test

import (
	"fmt"

	"github.com/x/jobkit/shard"
)

func ExampleShard_Range() {
	for index := range 3 {
		s := shard.Shard{Index: index, Total: 3}
		from, to := s.Range(0, 100_000)
		fmt.Printf("shard %v: id >= %d AND id < %d\n", s, from, to)
	}
	// Output:
	// shard 0/3: id >= 0 AND id < 33334
	// shard 1/3: id >= 33334 AND id < 66667
	// shard 2/3: id >= 66667 AND id < 100000
}

func ExampleShard_Owns() {
	s := shard.Shard{Index: 1, Total: 3}
	fmt.Println(s.Owns(4), s.Owns(5), s.Owns(-2))
	// Output: true false true
}

func ExamplePlace() {
	loads := []shard.Load{{Free: 1}, {Free: 3}}
	for index := range 5 {
		peer, ok := shard.Place(loads)
		if !ok {
			fmt.Println("shard", index, "waits")
			continue
		}
		loads[peer].Held++
		loads[peer].Free--
		fmt.Println("shard", index, "on peer", peer)
	}
	// Output:
	// shard 0 on peer 1
	// shard 1 on peer 0
	// shard 2 on peer 1
	// shard 3 on peer 1
	// shard 4 waits
}
