package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// Advertised turns host:port, or an http or https URL with an optional path,
// into the URL that peers dial. It does no I/O. Port 0 is kept for [Listen] to fill.
func Advertised(advertise string, useTLS bool) (string, error) {
	u, err := parseAdvertise(advertise, useTLS)
	if err != nil {
		return "", err
	}
	return u.String(), nil
}

// CheckListen reports what is wrong with an address to listen on. It does no
// I/O. The empty string passes, as it stands for the caller's default.
func CheckListen(listen string) error {
	if listen == "" {
		return nil
	}
	_, err := parseListen(listen)
	return err
}

func parseListen(listen string) (string, error) {
	host, port, err := splitHostPort(strings.TrimSpace(listen))
	if err != nil {
		return "", fmt.Errorf(`bad Listen address %q: %w; write host:port, such as "10.0.0.5:9999" or ":9999"`, listen, err)
	}
	return net.JoinHostPort(host, port), nil
}

func boundURL(advertise, bound string, useTLS bool) (string, error) {
	u, err := parseAdvertise(cmp.Or(advertise, bound), useTLS)
	if err != nil {
		return "", err
	}
	if u.Port() == "0" {
		u.Host = net.JoinHostPort(u.Hostname(), bound[strings.LastIndexByte(bound, ':')+1:])
	}
	return u.String(), nil
}

func parseAdvertise(advertise string, useTLS bool) (*url.URL, error) {
	text := strings.TrimSpace(advertise)
	// Checked first and not quoted, since it may hold a password.
	if strings.Contains(text, "@") {
		return nil, errors.New(`bad Advertise address: it has an "@"; leave out any user and password, since peers use their own tokens`)
	}
	parse := hostPortURL
	if strings.Contains(text, "://") {
		parse = fullURL
	}
	u, err := parse(text, useTLS)
	if err == nil {
		err = checkDialable(u.Hostname())
	}
	if err != nil {
		return nil, fmt.Errorf(`bad Advertise address %q: %w; write what other replicas dial, such as "10.0.0.5:9999" or "https://app-1.internal/jobkit"`, advertise, err)
	}
	return u, nil
}

func hostPortURL(text string, useTLS bool) (*url.URL, error) {
	if strings.Contains(text, "/") {
		return nil, errors.New("an address with a path must start with http:// or https://")
	}
	host, port, err := splitHostPort(text)
	if err != nil {
		return nil, err
	}
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if useTLS {
		u.Scheme = "https"
	}
	return u, nil
}

// fullURL allows https without useTLS, since a proxy or the host may provide it.
func fullURL(text string, useTLS bool) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err) // the outer error only repeats the text
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the scheme must be http or https")
	case u.Scheme == "http" && useTLS:
		return nil, errors.New("it says http, but the endpoint uses TLS")
	case strings.ContainsAny(text, "?#"):
		return nil, errors.New("it must have no query or fragment")
	}
	// Without a port the scheme's applies, and the host is checked all the same.
	hasPort := strings.LastIndexByte(u.Host, ':') > strings.LastIndexByte(u.Host, ']')
	hostPort := u.Host
	if !hasPort {
		hostPort += ":0"
	}
	host, port, err := splitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	u.Host = net.JoinHostPort(host, port)
	if !hasPort {
		u.Host = strings.TrimSuffix(u.Host, ":0")
	}
	// Any other trailing slash stays: without it a ServeMux would redirect.
	if u.Path == "/" {
		u.Path = ""
	}
	return u, nil
}

// splitHostPort checks both parts and returns them in canonical form. The host
// may be empty.
func splitHostPort(text string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(text)
	switch {
	case strings.Contains(text, "://"):
		return "", "", errors.New("it is a URL")
	case text != "" && strings.Trim(text, "0123456789") == "":
		return "", "", errors.New("the port needs a colon before it")
	case err != nil && strings.Count(text, ":") > 1 && !strings.HasPrefix(text, "["):
		return "", "", errors.New("it has too many colons (an IPv6 host goes in brackets)")
	case port == "":
		return "", "", errors.New("the port is missing")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", "", fmt.Errorf("the port %q is not a number from 0 to 65535", port)
	}
	port = strconv.FormatUint(number, 10)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.String(), port, nil
	}
	if host != "" && !isHostName(host) {
		return "", "", fmt.Errorf("%q is neither a host name nor an IP address", host)
	}
	return strings.ToLower(host), port, nil
}

func isHostName(host string) bool {
	mistypedIP := strings.Contains(host, ".") && strings.Trim(host, "0123456789.") == ""
	return !mistypedIP && !strings.ContainsFunc(host, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	})
}

func checkDialable(host string) error {
	if host == "" {
		return errors.New("the host is missing")
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.Unmap().IsUnspecified() {
		return fmt.Errorf("%s stands for every local address, so no peer can dial it", host)
	}
	return nil
}
