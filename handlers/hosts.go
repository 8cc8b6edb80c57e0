package handlers

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/x/jobkit"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// hostGuard is a transport, so that it sees each redirect as well as the first request.
type hostGuard struct {
	origins map[string]bool
	next    http.RoundTripper
}

func newHostGuard(hosts []string, next http.RoundTripper) (hostGuard, error) {
	g := hostGuard{map[string]bool{}, next}
	if len(hosts) == 0 {
		return g, errors.New("it is empty: list the hosts that jobs may call")
	}
	for _, host := range hosts {
		host = strings.TrimSpace(host)
		urls := []string{host}
		if !strings.Contains(host, "://") {
			urls = []string{"http://" + host, "https://" + host}
		}
		for _, text := range urls {
			u, err := url.Parse(text)
			if err != nil || !isOrigin(u) {
				return g, fmt.Errorf("%q is not host, host:port or https://host:port: "+
					"it may have no wildcard, path or user, and its name must be ASCII (xn--…)", host)
			}
			g.origins[origin(u)] = true
		}
	}
	return g, nil
}

func isOrigin(u *url.URL) bool {
	_, portErr := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	return isWeb(u) && portErr == nil && u.User == nil && u.RequestURI() == "/" && u.Fragment == "" && !strings.ContainsAny(u.Host, "*,")
}

// isWeb takes only ASCII names: a dialer maps other letters by rules of its own, so "İ" would pass for "i" and lead elsewhere.
func isWeb(u *url.URL) bool {
	return defaultPorts[u.Scheme] != "" && u.Hostname() != "" && !strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII })
}

func origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

func (g hostGuard) allows(u *url.URL) bool { return isWeb(u) && g.origins[origin(u)] }

func (g hostGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	if g.allows(r.URL) {
		return g.next.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	return nil, jobkit.Permanent(fmt.Errorf("%s is not in the app's HTTPOptions.Hosts", origin(r.URL)))
}
