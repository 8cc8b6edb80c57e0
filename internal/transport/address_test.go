package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdvertisedNormalises(t *testing.T) {
	for advertise, want := range map[string]string{
		"10.0.0.5:9999":               "http://10.0.0.5:9999",
		"  App-1.Internal:09999\r\n":  "http://app-1.internal:9999",
		"my_service:0":                "http://my_service:0",
		"[2001:DB8::1]:80":            "http://[2001:db8::1]:80",
		"[fe80::1%Eth0]:80":           "http://[fe80::1%25Eth0]:80",
		"HTTP://App:80/":              "http://app:80",
		"https://app.internal/JobKit": "https://app.internal/JobKit",
		"https://[::1]/jobkit/":       "https://[::1]/jobkit/",
		"http://app:8080/任务":          "http://app:8080/%E4%BB%BB%E5%8A%A1",
	} {
		got, err := Advertised(advertise, false)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		again, err := Advertised(got, false)
		require.NoError(t, err)
		assert.Equal(t, got, again)
	}
}

func TestAdvertisedWithTLS(t *testing.T) {
	got, err := Advertised("app:443", true)
	require.NoError(t, err)
	assert.Equal(t, "https://app:443", got)
	_, err = Advertised("http://app:443", true)
	assert.ErrorContains(t, err, "the endpoint uses TLS")
}

func TestAdvertisedNamesTheMistake(t *testing.T) {
	for advertise, want := range map[string]string{
		"":                       "the port is missing",
		"10.0.0.5":               "the port is missing",
		"app:":                   "the port is missing",
		"http://app:":            "the port is missing",
		"9999":                   "needs a colon",
		":9999":                  "the host is missing",
		"http:///jobkit":         "the host is missing",
		"0.0.0.0:9999":           "no peer can dial it",
		"http://[::]:9999":       "no peer can dial it",
		"app:65536":              "from 0 to 65535",
		"http://app:65536":       "from 0 to 65535",
		"app:http":               "from 0 to 65535",
		"http://app:port":        "invalid port",
		"2001:db8::1:80":         "brackets",
		"$(POD_IP):9999":         "neither a host name nor an IP address",
		"10.0.0.256:9999":        "neither a host name nor an IP address",
		"app:80/jobkit":          "must start with http://",
		"tcp://app:80":           "http or https",
		"http://app/?a=b":        "no query",
		"http://me:hunter2@app/": "user and password",
	} {
		_, err := Advertised(advertise, false)
		require.ErrorContains(t, err, want, advertise)
		require.ErrorContains(t, err, "Advertise")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestCheckListen(t *testing.T) {
	for _, listen := range []string{"", ":9999", ":0", "0.0.0.0:9999", "[::]:9999", " localhost:80\n"} {
		require.NoError(t, CheckListen(listen))
	}
	for listen, want := range map[string]string{
		"9999":            "needs a colon",
		"localhost":       "the port is missing",
		":-1":             "from 0 to 65535",
		"http://app:9999": "it is a URL",
		"my host:80":      "neither a host name",
	} {
		assert.ErrorContains(t, CheckListen(listen), want)
	}
}

func TestBoundURL(t *testing.T) {
	for _, c := range []struct{ advertise, bound, want string }{
		{"", "[::1]:4000", "http://[::1]:4000"},
		{"10.0.0.5:0", "[::]:4000", "http://10.0.0.5:4000"},
		{"http://[2001:db8::1]:0/x", "0.0.0.0:4000", "http://[2001:db8::1]:4000/x"},
		{"app:80", "0.0.0.0:4000", "http://app:80"},
		{"https://app/x", "0.0.0.0:4000", "https://app/x"},
	} {
		got, err := boundURL(c.advertise, c.bound, false)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	_, err := boundURL("", "[::]:4000", false)
	assert.ErrorContains(t, err, "no peer can dial it")
}
