package lock_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/x/jobkit/lock"
)

func ExampleElection() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	lock.Election{
		Lease: lock.Memory(), // or lock.Redis(client, "billing:lease")
		Name:  "web-1",
		TTL:   time.Minute,
		Lead: func(term context.Context, _ string) {
			fmt.Println("leading")
			stop()
			<-term.Done()
			fmt.Println("stepping down")
		},
	}.Run(ctx)
	// Output:
	// leading
	// stepping down
}

func ExampleLease() {
	ctx, lease := context.Background(), lock.Memory()
	for _, token := range []string{"first", "second", "first"} {
		wait, err := lease.Acquire(ctx, token, time.Hour)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(token, "holds it:", wait == 0)
	}
	// Output:
	// first holds it: true
	// second holds it: false
	// first holds it: true
}
