package transport

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func largestRequest() Request {
	return Request{Tickets: slices.Repeat([]string{strings.Repeat("字", 100)}, MaxTickets), Poll: true}
}

// Peers of different versions talk during a deploy.
func TestWireFormatIsPinned(t *testing.T) {
	for body, request := range map[string]Request{
		"jobkit/1\n":                     {},
		"jobkit/1 poll\n":                {Poll: true},
		"jobkit/1\n a b \n对账:1\n":        {Tickets: []string{" a b ", "对账:1"}},
		"jobkit/1 poll\njobkit/1 poll\n": {Tickets: []string{"jobkit/1 poll"}, Poll: true},
	} {
		encoded, err := encode(request)
		require.NoError(t, err)
		assert.Equal(t, body, encoded)
		decoded, err := decode(body)
		require.NoError(t, err)
		assert.Equal(t, request, decoded)
	}
}

func TestBadTicketsAreRefusedOnBothSides(t *testing.T) {
	for _, c := range []struct {
		tickets []string
		want    string
	}{
		{[]string{"a", ""}, "ticket 1 is empty"},
		{[]string{strings.Repeat("a", 301)}, "301 bytes; the limit is 300"},
		{[]string{"\xff"}, "not UTF-8"},
		{[]string{"a\r"}, "control character"},
		{[]string{"a\u0085"}, "control character"},
		{slices.Repeat([]string{"a"}, MaxTickets+1), "2001 tickets; the limit is 2000"},
	} {
		_, err := encode(Request{Tickets: c.tickets})
		require.ErrorContains(t, err, c.want)
		_, err = decode(plainPreamble + strings.Join(c.tickets, "\n") + "\n")
		require.ErrorContains(t, err, c.want)
	}
	_, err := encode(Request{Tickets: []string{"one\ntwo"}})
	assert.ErrorContains(t, err, "control character")
}

func TestMalformedBodiesAreRefused(t *testing.T) {
	for _, body := range []string{"", "jobkit/1", "jobkit/2\n", "{}\n", "jobkit/1\ncut", "jobkit/1\n\n"} {
		_, err := decode(body)
		assert.Error(t, err, "%q", body)
	}
}

func FuzzDecode(f *testing.F) {
	for _, body := range []string{"", "jobkit/1\n", "jobkit/1 poll\na\n对账\n", "jobkit/1\n\n", "jobkit/1\n\xff\n", "jobkit/1\na"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		request, err := decode(body)
		if err != nil {
			require.Zero(t, request)
			return
		}
		encoded, err := encode(request)
		require.NoError(t, err)
		require.Equal(t, body, encoded)
	})
}
