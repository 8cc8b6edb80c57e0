package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func target(addr string) Target { return Target{ID: testID, Addr: addr, Token: testToken} }

func newClient(tb testing.TB, tlsConfig *tls.Config, network *Network) *Client {
	tb.Helper()
	c := NewClient(tlsConfig, network)
	tb.Cleanup(c.Close)
	return c
}

func listen(tb testing.TB, tlsConfig *tls.Config, h http.Handler) *Server {
	tb.Helper()
	s, err := Listen("127.0.0.1:0", "", tlsConfig, h, nil)
	require.NoError(tb, err)
	tb.Cleanup(s.Close)
	return s
}

// testTLS borrows httptest's certificate. Like a host's config, it offers HTTP/2.
func testTLS() *tls.Config {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return &tls.Config{Certificates: s.TLS.Certificates, RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}}
}

// requireInconclusive checks for an error from which no death or drain may be inferred.
func requireInconclusive(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.NotContains(t, err.Error(), testToken)
	for _, sentinel := range []error{ErrRefused, ErrOtherPeer, ErrDraining} {
		require.NotErrorIs(t, err, sentinel)
	}
}

type serveFunc func(t *testing.T, h http.Handler) (c *Client, addr string, stop func())

func TestEveryMediumBehavesAlike(t *testing.T) {
	overSocket := func(config *tls.Config) serveFunc {
		return func(t *testing.T, h http.Handler) (*Client, string, func()) {
			t.Helper()
			s := listen(t, config, h)
			return newClient(t, config, NewNetwork()), s.Addr(), s.Close
		}
	}
	for name, serve := range map[string]serveFunc{
		"http":  overSocket(nil),
		"https": overSocket(testTLS()),
		"memory": func(t *testing.T, h http.Handler) (*Client, string, func()) {
			t.Helper()
			network := NewNetwork()
			addr, stop := network.Serve(testID, h)
			return newClient(t, nil, network), addr, stop
		},
	} {
		t.Run(name, func(t *testing.T) { testMedium(t, serve) })
	}
}

func testMedium(t *testing.T, serve serveFunc) {
	t.Run("delivers", func(t *testing.T) {
		var peer inbox
		c, addr, _ := serve(t, peer.handler())
		requests := []Request{{}, {Poll: true}, {Tickets: []string{"对账 1", "b"}}, largestRequest()}
		for _, r := range requests {
			require.NoError(t, c.Send(t.Context(), target(addr), r))
		}
		assert.Equal(t, requests, peer.received())
	})
	t.Run("draining peer with an unusual ID", func(t *testing.T) {
		const id = " 主机\r\n1 "
		c, addr, _ := serve(t, Handler(id, testToken, func(Request) bool { return false }))
		assert.ErrorIs(t, c.Send(t.Context(), Target{id, addr, testToken}, Request{}), ErrDraining)
	})
	t.Run("receives nothing it should not", func(t *testing.T) {
		var peer inbox
		c, addr, _ := serve(t, peer.handler())
		for _, r := range []Request{{}, largestRequest()} {
			require.ErrorIs(t, c.Send(t.Context(), Target{"earlier", addr, "its token"}, r), ErrOtherPeer)
		}
		requireInconclusive(t, c.Send(t.Context(), Target{testID, addr, "wrong"}, Request{}), "did not accept the token")
		requireInconclusive(t, c.Send(t.Context(), target(addr), Request{Tickets: []string{""}}), "ticket 0 is empty")
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorIs(t, c.Send(ended, target(addr), Request{}), context.Canceled)
		assert.Empty(t, peer.received())
	})
	t.Run("stopped peer refuses", func(t *testing.T) {
		c, addr, stop := serve(t, new(inbox).handler())
		require.NoError(t, c.Send(t.Context(), target(addr), Request{}))
		stop()
		stop()
		assert.ErrorIs(t, c.Send(t.Context(), target(addr), Request{}), ErrRefused)
	})
	t.Run("a proxy's page says nothing about the peer", func(t *testing.T) {
		for _, status := range []int{http.StatusOK, http.StatusNoContent, http.StatusUnauthorized, http.StatusServiceUnavailable} {
			c, addr, _ := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, testToken, status) }))
			requireInconclusive(t, c.Send(t.Context(), target(addr), Request{}), "not a jobkit peer")
		}
	})
}

func TestConnectionIsKeptAlive(t *testing.T) {
	remotes, h := make(chan string, 3), Handler(testID, testToken, func(r Request) bool { return r.Poll })
	s := listen(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		remotes <- r.RemoteAddr
		h.ServeHTTP(w, r)
	}))
	c := newClient(t, nil, nil)
	require.ErrorIs(t, c.Send(t.Context(), target(s.Addr()), Request{}), ErrDraining)
	require.NoError(t, c.Send(t.Context(), target(s.Addr()), Request{Poll: true}))
	first, second := <-remotes, <-remotes
	assert.Equal(t, first, second)
}

func TestStaleConnectionIsNotAnError(t *testing.T) {
	for _, second := range []Request{{Poll: true}, largestRequest()} {
		var peer inbox
		var calls atomic.Int32
		s := listen(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
			peer.handler().ServeHTTP(w, r)
		}))
		c := newClient(t, nil, nil)
		require.NoError(t, c.Send(t.Context(), target(s.Addr()), Request{}))
		require.NoError(t, c.Send(t.Context(), target(s.Addr()), second))
		assert.Equal(t, []Request{{}, second}, peer.received())
	}
}

func TestFreshConnectionThatFailsIsNotRetried(t *testing.T) {
	var calls atomic.Int32
	s := listen(t, nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		panic(http.ErrAbortHandler)
	}))
	requireInconclusive(t, newClient(t, nil, nil).Send(t.Context(), target(s.Addr()), Request{}), s.Addr())
	assert.EqualValues(t, 1, calls.Load())
}

func TestSendEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := listen(t, nil, Handler(testID, testToken, func(Request) bool {
		cancel()
		<-t.Context().Done()
		return true
	}))
	assert.ErrorIs(t, newClient(t, nil, nil).Send(ctx, target(s.Addr()), Request{}), context.Canceled)
}

func TestTokenGoesOnlyToTheTarget(t *testing.T) {
	var elsewhere inbox
	other := listen(t, nil, elsewhere.handler())
	s := listen(t, nil, http.RedirectHandler(other.Addr(), http.StatusTemporaryRedirect))
	c := newClient(t, nil, nil)
	requireInconclusive(t, c.Send(t.Context(), target(s.Addr()), Request{}), "HTTP 307")
	assert.Empty(t, elsewhere.received())
	// Go exempts loopback from HTTP_PROXY, so no request here could show this.
	assert.Nil(t, c.http.Proxy)
}

func TestEchoedTokenIsHidden(t *testing.T) {
	s := listen(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			_, _ = fmt.Fprintf(conn, "%s\r\n\r\n", r.Header.Get("Authorization"))
			_ = conn.Close()
		}
	}))
	requireInconclusive(t, newClient(t, nil, nil).Send(t.Context(), target(s.Addr()), Request{}), "[token]")
}

func TestUntrustedCertificateIsNamed(t *testing.T) {
	s := listen(t, testTLS(), new(inbox).handler())
	c := newClient(t, &tls.Config{RootCAs: x509.NewCertPool()}, nil)
	requireInconclusive(t, c.Send(t.Context(), target(s.Addr()), Request{}), "certificate")
}

func TestEndpointOnTheHostsOwnServer(t *testing.T) {
	var peer inbox
	mux := http.NewServeMux()
	mux.Handle("/internal/jobkit/", peer.handler())
	host := httptest.NewServer(mux)
	defer host.Close()
	addr, err := Advertised(host.URL+"/internal/jobkit/", false)
	require.NoError(t, err)
	require.NoError(t, newClient(t, nil, nil).Send(t.Context(), target(addr), Request{Poll: true}))
	assert.Equal(t, []Request{{Poll: true}}, peer.received())
}

func BenchmarkSend100Tickets(b *testing.B) {
	s := listen(b, nil, Handler(testID, testToken, func(Request) bool { return true }))
	c := newClient(b, nil, nil)
	var request Request
	for i := range 100 {
		request.Tickets = append(request.Tickets, fmt.Sprintf("job-%d:1893456000000:0:1", i))
	}
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, c.Send(b.Context(), target(s.Addr()), request))
	}
}
