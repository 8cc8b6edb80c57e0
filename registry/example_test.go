package registry_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/x/jobkit/registry"
)

func ExampleRegistry() {
	ctx := context.Background()
	peers := registry.Memory() // or registry.Redis(client, "{billing}:")
	for _, id := range []string{"web-2", "web-1"} {
		if err := peers.Beat(ctx, registry.Entry{ID: id, Every: time.Second, TTL: time.Minute, Info: id + ":8080"}); err != nil {
			log.Fatal(err)
		}
	}
	list, err := peers.List(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range list {
		fmt.Println(p.ID, "at", p.Info, "is alive:", p.Silence < p.TTL)
	}
	// Output:
	// web-1 at web-1:8080 is alive: true
	// web-2 at web-2:8080 is alive: true
}

func ExampleHeartbeat() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	self := func() registry.Entry {
		return registry.Entry{ID: "web-1", Every: 10 * time.Millisecond, TTL: time.Minute}
	}
	beats := 0
	registry.Heartbeat(ctx, registry.Memory(), self, nil, func(_ time.Time, err error) {
		beats++
		fmt.Println("beat", beats, "error:", err)
		if beats == 2 {
			stop()
		}
	})
	// Output:
	// beat 1 error: <nil>
	// beat 2 error: <nil>
}
