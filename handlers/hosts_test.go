package handlers

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Only text is compared here: the guard has no transport.
func TestOriginIsSpelledOneWay(t *testing.T) {
	g, err := newHostGuard([]string{"Billing.Invalid"}, nil)
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"http://billing.invalid:80": true, "https://billing.invalid:443": true}, g.origins)
	assert.True(t, g.allows(&url.URL{Scheme: "https", Host: "BILLING.invalid"}))
	assert.False(t, g.allows(&url.URL{Scheme: "https", Host: "bİlling.invalid"}))
}
