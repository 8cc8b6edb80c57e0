package console_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/x/jobkit"
	"github.com/x/jobkit/console"
)

// One login may change things, and another may only look.
func ExampleBasicAuth() {
	s, err := jobkit.New(jobkit.Config{App: "shop", Driver: jobkit.Memory()})
	if err != nil {
		log.Fatal(err)
	}
	ops, viewer := console.BasicAuth("ops", "ops-password"), console.BasicAuth("viewer", "viewer-password")
	handler := console.Handler(s, console.Options{
		Prefix:    "/jobs",
		Authorize: func(r *http.Request) console.Access { return max(ops(r), min(viewer(r), console.ReadAccess)) },
	})

	r, w := httptest.NewRequest(http.MethodPost, "/jobs/api/pause", nil), httptest.NewRecorder()
	r.SetBasicAuth("viewer", "viewer-password")
	handler.ServeHTTP(w, r)
	fmt.Print(w.Code, " ", w.Body)
	// Output: 403 {"error":"your access to this console is read-only"}
}
