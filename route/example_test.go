package route_test

import (
	"fmt"

	"github.com/x/jobkit/route"
)

func ExampleRouter_Pick() {
	peers := []route.Peer{
		{Name: "a", Running: 9, Full: true},
		{Name: "b", Running: 5},
		{Name: "c", Running: 2},
	}
	router := route.NewRouter()
	for _, s := range []route.Strategy{route.First(), route.Failover(), route.LeastActive()} {
		if i, ok := router.Pick(s, "report", peers); ok {
			fmt.Println(s, "chooses", peers[i].Name)
		} else {
			fmt.Println(s, "waits")
		}
	}
	// Output:
	// first waits
	// failover chooses b
	// least-active chooses c
}

func ExampleParse() {
	fmt.Println(route.Parse("LEAST_FREQUENTLY_USED"))
	// Output: lfu <nil>
}
