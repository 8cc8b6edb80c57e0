package console

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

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

type failurePage struct {
	frame
	Status  int
	Message string
	// Outage says that Redis failed, and Writing that it did so during a change.
	Outage, Writing bool
}

func (x *exchange) fail(err error) {
	status := statusOf(err)
	switch {
	case strings.HasPrefix(x.path, "/api/"):
		x.sendJSON(status, errorJSON{err.Error()})
	case x.access == NoAccess:
		http.Error(x.w, err.Error(), status)
	default:
		p := failurePage{
			frame: frame{Title: http.StatusText(status), CanWrite: x.access == WriteAccess}, Status: status, Message: err.Error(),
			Outage: status == http.StatusServiceUnavailable, Writing: x.r.Method == http.MethodPost,
		}
		p.Root = strings.Repeat("../", max(strings.Count(x.path, "/")-1, 0))
		if p.Outage {
			p.Title, p.Live = "Redis is unavailable", !p.Writing
		}
		x.render(status, "failure", p)
	}
}
