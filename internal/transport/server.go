package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	writeTimeout      = 2 * readTimeout
	serverIdleTimeout = 90 * time.Second
	maxHeaderBytes    = 16 << 10
)

// A Server serves a peer's endpoint on a port of its own.
type Server struct {
	addr       string
	http       *http.Server
	goroutines sync.WaitGroup
}

// Listen binds listen and serves h in the background, with TLS unless tlsConfig
// is nil. The server's Addr comes from advertise, in which port 0 stands for the
// bound port, or from the bound address if advertise is empty. A nil log discards.
func Listen(listen, advertise string, tlsConfig *tls.Config, h http.Handler, log *slog.Logger) (*Server, error) {
	bind, err := parseListen(listen)
	if err != nil {
		return nil, err
	}
	if tlsConfig != nil && len(tlsConfig.Certificates) == 0 && tlsConfig.GetCertificate == nil && tlsConfig.GetConfigForClient == nil {
		return nil, errors.New("the TLS config of the peer endpoint has no certificate: set Certificates or GetCertificate")
	}
	listener, err := net.Listen("tcp", bind)
	if err != nil {
		return nil, fmt.Errorf("open the peer endpoint (set Listen to a free port on an address of this host): %w", err)
	}
	addr, err := boundURL(strings.TrimSpace(advertise), listener.Addr().String(), tlsConfig != nil)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, onlyHTTP1(tlsConfig))
	}
	log = cmp.Or(log, slog.New(slog.DiscardHandler))

	s := &Server{addr: addr}
	s.http = &http.Server{
		Handler:           h,
		ReadHeaderTimeout: readTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       serverIdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnState:         s.countConnections,
	}
	s.goroutines.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the peer endpoint stopped serving", "addr", addr, "error", err)
		}
	})
	return s, nil
}

// Addr returns the URL that peers dial.
func (s *Server) Addr() string { return s.addr }

// Close frees the port, cuts all connections and waits for their goroutines.
// It may be called more than once.
func (s *Server) Close() {
	_ = s.http.Close() // only reports a listener that was already closed
	s.goroutines.Wait()
}

// countConnections lets Close wait for handlers, which http.Server.Close does not.
func (s *Server) countConnections(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.goroutines.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.goroutines.Done()
	case http.StateActive, http.StateIdle:
	}
}
