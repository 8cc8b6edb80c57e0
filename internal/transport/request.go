// Package transport carries dispatches from the leader to a peer over HTTP.
//
// A request names tasks and carries no code, and the claim in the store decides
// what starts. So a request may be repeated, delayed or lost without harm.
//
// On the wire it is a POST with the recipient's token as a bearer token. The
// body is lines that each end in a newline: "jobkit/1" or "jobkit/1 poll", then
// one ticket a line. The reply is 204 if the peer accepted and 503 if it is
// draining. Every reply names the peer in the Jobkit-Peer header.
package transport

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxTickets is the most tickets that one request may carry.
const MaxTickets = 2000

const (
	maxTicketBytes = 300
	plainPreamble  = "jobkit/1\n"
	pollPreamble   = "jobkit/1 poll\n"
	maxBodyBytes   = len(pollPreamble) + MaxTickets*(maxTicketBytes+1)
)

// A Request tells a peer about work. The zero Request is a probe.
type Request struct {
	// Tickets name tasks assigned to the peer. Each is 1 to 300 bytes of UTF-8
	// without control characters.
	Tickets []string
	// Poll asks the peer to look in the store for what concerns it.
	Poll bool
}

func encode(r Request) (string, error) {
	if err := checkCount(len(r.Tickets)); err != nil {
		return "", err
	}
	preamble := plainPreamble
	if r.Poll {
		preamble = pollPreamble
	}
	size := len(preamble)
	for i, ticket := range r.Tickets {
		if err := checkTicket(i, ticket); err != nil {
			return "", err
		}
		size += len(ticket) + 1
	}
	var body strings.Builder
	body.Grow(size)
	body.WriteString(preamble)
	for _, ticket := range r.Tickets {
		body.WriteString(ticket)
		body.WriteByte('\n')
	}
	return body.String(), nil
}

// decode returns tickets that share the memory of body.
func decode(body string) (Request, error) {
	lines, poll := strings.CutPrefix(body, pollPreamble)
	if !poll {
		var ok bool
		if lines, ok = strings.CutPrefix(body, plainPreamble); !ok {
			return Request{}, errors.New("the body does not start with a jobkit/1 line")
		}
	}
	if lines == "" {
		return Request{Poll: poll}, nil
	}
	lines, complete := strings.CutSuffix(lines, "\n")
	if !complete {
		return Request{}, errors.New("the last ticket is cut short: it has no newline")
	}
	if err := checkCount(strings.Count(lines, "\n") + 1); err != nil {
		return Request{}, err
	}
	tickets := strings.Split(lines, "\n")
	for i, ticket := range tickets {
		if err := checkTicket(i, ticket); err != nil {
			return Request{}, err
		}
	}
	return Request{Tickets: tickets, Poll: poll}, nil
}

func checkCount(tickets int) error {
	if tickets > MaxTickets {
		return fmt.Errorf("the request has %d tickets; the limit is %d", tickets, MaxTickets)
	}
	return nil
}

func checkTicket(index int, ticket string) error {
	switch {
	case ticket == "":
		return fmt.Errorf("ticket %d is empty", index)
	case len(ticket) > maxTicketBytes:
		return fmt.Errorf("ticket %d has %d bytes; the limit is %d", index, len(ticket), maxTicketBytes)
	case !utf8.ValidString(ticket):
		return fmt.Errorf("ticket %d is not UTF-8", index)
	case strings.ContainsFunc(ticket, unicode.IsControl):
		return fmt.Errorf("ticket %d has a control character", index)
	}
	return nil
}
