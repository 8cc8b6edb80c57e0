package handlers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

// requestParams is the JSON form of an HTTP job's params.
type requestParams struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    json.RawMessage   `json:"body"`
}

func parseParams(params string) (p requestParams, err error) {
	if params = strings.TrimSpace(params); !strings.HasPrefix(params, "{") {
		return requestParams{URL: params}, nil
	}
	decoder := json.NewDecoder(strings.NewReader(params))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return p, err
	}
	if decoder.InputOffset() < int64(len(params)) {
		return p, errors.New("there is text after the JSON object")
	}
	return p, nil
}

// content sends a JSON string as its text, and any other value as JSON.
func (p requestParams) content() (body []byte, contentType string) {
	var text string
	if len(p.Body) == 0 || json.Unmarshal(p.Body, &text) == nil {
		return []byte(text), "text/plain; charset=utf-8"
	}
	return p.Body, "application/json"
}

func newRequest(ctx context.Context, params string) (*http.Request, error) {
	p, err := parseParams(params)
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(strings.TrimSpace(p.URL))
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a password
	}
	if !isWeb(target) {
		return nil, errors.New("the URL must start with http:// or https:// and a host name in ASCII")
	}
	target.RawQuery = escapeQuery(target.RawQuery)

	method, header := http.MethodGet, http.Header{}
	body, contentType := p.content()
	if len(body) > 0 {
		method = http.MethodPost
		header.Set("Content-Type", contentType)
	}
	for name, value := range p.Headers {
		if err := setHeader(header, name, value); err != nil {
			return nil, err
		}
	}
	r, err := http.NewRequestWithContext(ctx, cmp.Or(strings.ToUpper(strings.TrimSpace(p.Method)), method), target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = header
	return r, nil
}

// escapeQuery escapes spaces and non-ASCII text as a browser does. net/url does that only in the path.
func escapeQuery(query string) string {
	var escaped strings.Builder
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// setHeader refuses here what the transport would, since from there it looks like a failure that a retry could mend.
func setHeader(header http.Header, name string, values ...string) error {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	switch {
	case name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }):
		return fmt.Errorf("%q is not the name of a header", name)
	case name == "Host":
		return errors.New("the Host header comes from the URL: remove it")
	}
	header.Del(name)
	for _, value := range values {
		if value = strings.TrimSpace(value); strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("the %s header has a line break or another control character", name)
		}
		header.Add(name, value)
	}
	return nil
}
