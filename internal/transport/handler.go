package transport

import (
	"crypto/subtle"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

const (
	peerHeader   = "Jobkit-Peer"
	bearerPrefix = "Bearer "
	readTimeout  = 5 * time.Second
)

type handler struct {
	escapedID     string
	authorization []byte // nil refuses everyone
	receive       func(Request) bool
}

// Handler returns the endpoint of a peer. It answers on any path.
//
// It passes each well-formed request that carries token, probes too, to receive,
// which may be called concurrently and must not block. If receive reports false,
// the sender gets [ErrDraining]. An empty token matches no request.
//
// The body must arrive within 5 s. On a host's own server that needs middleware
// that wraps the ResponseWriter to have Unwrap, as [http.ResponseController]
// describes; otherwise the host's ReadTimeout applies.
func Handler(peerID, token string, receive func(Request) (accepted bool)) http.Handler {
	h := &handler{escapedID: url.QueryEscape(peerID), receive: receive}
	if token != "" {
		h.authorization = []byte(bearerPrefix + token)
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(peerHeader, h.escapedID)
	// Set before any refusal, since net/http goes on to read a body that we leave.
	// It fails only for a writer that has no deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))

	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "this is a jobkit peer endpoint, which takes only POST")
	case !h.authorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, "the request does not carry this peer's token")
	case r.ContentLength > int64(maxBodyBytes):
		refuse(w, http.StatusRequestEntityTooLarge, "the body is too large")
	default:
		h.serveBody(w, r)
	}
}

func (h *handler) authorized(r *http.Request) bool {
	given := []byte(r.Header.Get("Authorization"))
	return h.authorization != nil && subtle.ConstantTimeCompare(given, h.authorization) == 1
}

func (h *handler) serveBody(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(maxBodyBytes)))
	if err != nil {
		refuseUnread(w, err)
		return
	}
	request, err := decode(string(body))
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, err.Error())
	case h.receive(request):
		w.WriteHeader(http.StatusNoContent)
	default:
		http.Error(w, "draining", http.StatusServiceUnavailable)
	}
}

func refuseUnread(w http.ResponseWriter, err error) {
	var tooLarge *http.MaxBytesError
	switch {
	case errors.As(err, &tooLarge):
		refuse(w, http.StatusRequestEntityTooLarge, "the body is too large")
	case errors.Is(err, os.ErrDeadlineExceeded):
		refuse(w, http.StatusRequestTimeout, "the body took too long to arrive")
	default:
		refuse(w, http.StatusBadRequest, "the body could not be read")
	}
}

// refuse gives up the connection. To keep it, net/http would wait for the rest
// of the body before it sent the reply.
func refuse(w http.ResponseWriter, status int, reason string) {
	w.Header().Set("Connection", "close")
	http.Error(w, reason, status)
}
