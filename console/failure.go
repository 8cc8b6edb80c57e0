package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/x/jobkit"
)

// refusal is an error that the console itself finds in a request.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

// unreadable explains why a body could not be read.
func unreadable(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxBody>>20)
	}
	return invalid("the request cannot be read: %v", err)
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	switch {
	case errors.Is(err, jobkit.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, jobkit.ErrInvalid):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

// probeTimeout keeps a Redis that hangs from delaying the page that says so.
const probeTimeout = 3 * time.Second

type failurePage struct {
	frame
	Status  int
	Message string
	// Outage says that Redis does not answer, and Unsure that a change may have been made despite the error.
	Outage, Unsure bool
}

func (x *exchange) fail(err error) {
	switch status := statusOf(err); {
	case strings.HasPrefix(x.path, "/api/"):
		x.sendJSON(status, errorJSON{err.Error()})
	case x.access == NoAccess:
		http.Error(x.w, err.Error(), status)
	default:
		x.showFailure(status, err)
	}
}

func (x *exchange) showFailure(status int, err error) {
	// Whether a plain read works tells an outage from trouble with one job.
	ctx, stop := context.WithTimeout(x.r.Context(), probeTimeout)
	defer stop()
	stats, probeErr := x.scheduler.Stats(ctx)

	p := failurePage{Status: status, Message: err.Error()}
	p.App, p.Title, p.CanWrite = stats.App, sentence(strings.ToLower(http.StatusText(status))), x.access == WriteAccess
	p.Root = strings.Repeat("../", max(strings.Count(x.path, "/")-1, 0))
	if status == http.StatusServiceUnavailable {
		p.Outage, p.Unsure = probeErr != nil, x.r.Method == http.MethodPost
		if p.Title, p.Live = "The request failed", !p.Unsure; p.Outage {
			p.Title = "Redis is unavailable"
		}
	}
	x.render(status, "failure", p)
}
