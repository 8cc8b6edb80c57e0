package transport

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListenFillsInTheBoundPort(t *testing.T) {
	s, err := Listen(" 127.0.0.1:0\n", "http://127.0.0.1:0/peer", nil, new(inbox).handler(), nil)
	require.NoError(t, err)
	defer s.Close()
	assert.Regexp(t, `^http://127\.0\.0\.1:[1-9]\d*/peer$`, s.Addr())
	assert.NoError(t, newClient(t, nil, nil).Send(t.Context(), target(s.Addr()), Request{}))
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	h := new(inbox).handler()
	taken := strings.TrimPrefix(listen(t, nil, h).Addr(), "http://")
	for _, c := range []struct {
		listen, advertise string
		tls               *tls.Config
		want              string
	}{
		{taken, "", nil, "set Listen to a free port"},
		{"127.0.0.1", "", nil, "bad Listen address"},
		{"127.0.0.1:0", "app-1", nil, "bad Advertise address"},
		{"127.0.0.1:0", "", &tls.Config{}, "has no certificate"},
	} {
		_, err := Listen(c.listen, c.advertise, c.tls, h, nil)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestHostsTLSConfigIsNotChanged(t *testing.T) {
	config := testTLS()
	listen(t, config, new(inbox).handler())
	newClient(t, config, nil)
	assert.Equal(t, []string{"h2", "http/1.1"}, config.NextProtos)
}

func TestCloseWaitsForARunningHandler(t *testing.T) {
	var returned atomic.Bool
	entered, cut := make(chan struct{}), make(chan struct{})
	s := listen(t, nil, Handler(testID, testToken, func(Request) bool {
		close(entered)
		<-cut
		returned.Store(true)
		return true
	}))
	c := newClient(t, nil, nil)
	go func() {
		defer close(cut)
		assert.Error(t, c.Send(t.Context(), target(s.Addr()), Request{}))
	}()
	<-entered
	s.Close()
	assert.True(t, returned.Load())
}

func TestSilentConnectionIsDropped(t *testing.T) {
	s := listen(t, nil, new(inbox).handler())
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.Addr(), "http://"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}
