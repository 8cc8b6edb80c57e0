package handlers_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/x/jobkit/handlers"
	"github.com/x/jobkit/jobkittest"
	"github.com/x/jobkit/shard"
)

func ExampleHTTP() {
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s for shard %s of %s", r.Method, r.URL.Path, r.Header.Get("Jobkit-Shard-Index"), r.Header.Get("Jobkit-Shard-Total"))
	}))
	defer billing.Close()

	call, err := handlers.HTTP(handlers.HTTPOptions{Hosts: []string{billing.URL}})
	if err != nil {
		log.Fatal(err)
	}
	// An app would pass call to jobkit.Handle.
	out := jobkittest.Call(context.Background(), call, jobkittest.Input{
		Params: `{"url": "` + billing.URL + `/invoices", "body": {"day": "today"}}`,
		Shard:  shard.Shard{Index: 1, Total: 4},
	})
	fmt.Println(out.Result, out.Err)
	// Output: POST /invoices for shard 1 of 4 <nil>
}
