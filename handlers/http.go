package handlers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/x/jobkit"
)

// HTTPOptions says what the handler from [HTTP] may call.
type HTTPOptions struct {
	// Hosts lists where a request or a redirect may go, and is required. An entry is a host, for
	// the default ports, or host:port. With "https://" or "http://" before it, only that scheme is allowed.
	Hosts []string
	// Header is set on each request, over the job's own headers. Put credentials here and not in
	// params, which are stored and shown. Any of the Hosts may get them.
	Header http.Header
	// Transport sends the requests. The default is [http.DefaultTransport].
	Transport http.RoundTripper
}

// HTTP returns a handler that makes one request. The job's params are a URL to get, or JSON in which only url is required:
//
//	{"url": "https://billing.internal/invoices", "method": "PUT", "headers": {"Accept": "text/csv"}, "body": {"day": "today"}}
//
// A body that is a string is sent as that text, and any other as JSON. With a body the default method is POST.
//
// A 2xx status succeeds. A 4xx other than 408 and 429 fails without a retry, as do bad params and
// a host that is not listed. Anything else fails and may be retried. The start of the response
// is the task's result. The only time limit is the job's [jobkit.Timeout], so set one.
func HTTP(o HTTPOptions) (jobkit.HandlerFunc, error) {
	if o.Transport == nil {
		o.Transport = http.DefaultTransport
	}
	guard, err := newHostGuard(o.Hosts, o.Transport)
	if err != nil {
		return nil, fmt.Errorf("handlers: HTTPOptions.Hosts: %w", err)
	}
	c := caller{&http.Client{Transport: guard}, http.Header{}}
	for name, values := range o.Header {
		if err := setHeader(c.header, name, values...); err != nil {
			return nil, fmt.Errorf("handlers: HTTPOptions.Header: %w", err)
		}
	}
	return c.call, nil
}

type caller struct {
	client *http.Client
	header http.Header
}

func (c caller) call(ctx context.Context, t *jobkit.Task) error {
	request, err := newRequest(ctx, t.Params())
	if err != nil {
		return jobkit.Permanent(fmt.Errorf(`the params must be a URL, or JSON with "url", "method", "headers" and "body": %w`, err))
	}
	maps.Copy(request.Header, c.header.Clone())
	for name, value := range details(t) {
		// Some decoders read a plus as a space.
		request.Header.Set(name, strings.ReplaceAll(url.PathEscape(value), "+", "%2B"))
	}
	response, err := c.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", describe(request), errors.Unwrap(err)) // a url.Error would show the query
	}
	defer response.Body.Close()
	if response.Request != nil { // a custom Transport need not set it
		request = response.Request
	}
	body, err := readStart(response.Body)
	t.SetResult(body)
	t.Logger().Info(describe(request), "status", response.StatusCode)

	const quoted = 200
	failure := fmt.Errorf("%s: status %d: %.*q", describe(request), response.StatusCode, quoted, strings.TrimSpace(body))
	switch status := response.StatusCode; {
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests:
		return jobkit.Permanent(failure)
	case status/100 != 2:
		return failure
	case err != nil:
		return fmt.Errorf("%s: reading the response: %w", describe(request), err)
	}
	return nil
}

// readStart reads to the end all the same, since a service that streams may stop its work when the caller hangs up.
func readStart(body io.Reader) (string, error) {
	const kept = 8 << 10 // more than a result holds, so that SetResult marks the cut
	start, err := io.ReadAll(io.LimitReader(body, kept))
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	return validText(start), err
}

// describe leaves out the user and the query, which often hold secrets.
func describe(r *http.Request) string {
	return r.Method + " " + r.URL.Scheme + "://" + r.URL.Host + r.URL.EscapedPath()
}
