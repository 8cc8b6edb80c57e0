package transport

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	testID    = "peer-1"
	testToken = "s3cr3t-t0ken"
)

// inbox is a peer that records what it receives.
type inbox struct {
	mu       sync.Mutex
	requests []Request
}

func (in *inbox) handler() http.Handler {
	return Handler(testID, testToken, func(r Request) bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.requests = append(in.requests, r)
		return true
	})
}

func (in *inbox) received() []Request {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.requests)
}

func TestRefusalsNameThePeerAndStartNothing(t *testing.T) {
	const good = bearerPrefix + testToken
	oversized := strings.Repeat("a", 2*maxBodyBytes)
	for name, c := range map[string]struct {
		method, authorization, body string
		chunked                     bool
		status, mayRead             int
	}{
		"GET":                {http.MethodGet, good, plainPreamble, false, http.StatusMethodNotAllowed, 0},
		"no token":           {http.MethodPost, "", plainPreamble, false, http.StatusUnauthorized, 0},
		"wrong token":        {http.MethodPost, bearerPrefix + "other", plainPreamble, false, http.StatusUnauthorized, 0},
		"part of the token":  {http.MethodPost, good[:len(good)-1], plainPreamble, false, http.StatusUnauthorized, 0},
		"oversized":          {http.MethodPost, good, oversized, false, http.StatusRequestEntityTooLarge, 0},
		"oversized, chunked": {http.MethodPost, good, oversized, true, http.StatusRequestEntityTooLarge, maxBodyBytes + 1},
		"malformed":          {http.MethodPost, good, "hello", false, http.StatusBadRequest, 5},
	} {
		t.Run(name, func(t *testing.T) {
			var peer inbox
			body, reply := strings.NewReader(c.body), httptest.NewRecorder()
			request := httptest.NewRequestWithContext(t.Context(), c.method, "/", body)
			request.Header.Set("Authorization", c.authorization)
			if c.chunked {
				request.ContentLength = -1
			}
			peer.handler().ServeHTTP(reply, request)

			assert.Equal(t, c.status, reply.Code)
			assert.Equal(t, testID, reply.Header().Get(peerHeader))
			assert.NotContains(t, reply.Body.String(), testToken)
			assert.LessOrEqual(t, len(c.body)-body.Len(), c.mayRead)
			assert.Empty(t, peer.received())
		})
	}
}

func TestEmptyTokenMatchesNothing(t *testing.T) {
	for _, authorization := range []string{"", bearerPrefix} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(plainPreamble))
		request.Header.Set("Authorization", authorization)
		reply := httptest.NewRecorder()
		Handler(testID, "", func(Request) bool { return true }).ServeHTTP(reply, request)
		assert.Equal(t, http.StatusUnauthorized, reply.Code)
	}
}

// pipeListener gives a real http.Server connections that work in fake time.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestStalledBodyIsCutOffOnAHostServerWithNoTimeouts(t *testing.T) {
	for token, want := range map[string]struct {
		status int
		after  time.Duration
	}{
		testToken: {http.StatusRequestTimeout, readTimeout},
		"wrong":   {http.StatusUnauthorized, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var peer inbox
			listener, host := make(pipeListener), &http.Server{Handler: peer.handler()}
			go func() { assert.ErrorIs(t, host.Serve(listener), http.ErrServerClosed) }()
			defer func() { assert.NoError(t, host.Close()) }()
			conn, serverSide := net.Pipe()
			listener <- serverSide

			began := time.Now()
			_, err := fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\nContent-Length: 99\r\n\r\njobkit/1\na\n", token)
			require.NoError(t, err)
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			require.NoError(t, reply.Body.Close())
			assert.Equal(t, want.status, reply.StatusCode)
			assert.Equal(t, want.after, time.Since(began))

			_, err = io.ReadAll(conn)
			require.NoError(t, err)
			assert.LessOrEqual(t, time.Since(began), readTimeout+time.Second, "the connection is let go")
			assert.Empty(t, peer.received())
		})
	}
}
