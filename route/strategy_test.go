package route

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func all() []Strategy {
	return []Strategy{RoundRobin(), First(), Last(), Random(), ConsistentHash(), LFU(), LRU(), LeastActive(), Failover(), Busyover()}
}

func TestZeroStrategyIsRoundRobin(t *testing.T) {
	assert.Zero(t, RoundRobin())
}

func TestNamesAreStableAndParseBack(t *testing.T) {
	names := []string{"round-robin", "first", "last", "random", "consistent-hash", "lfu", "lru", "least-active", "failover", "busyover"}
	for i, s := range all() {
		assert.Equal(t, names[i], s.String())
		parsed, err := Parse(names[i])
		require.NoError(t, err)
		assert.Equal(t, s, parsed)
	}
}

func TestParseAcceptsNamesAsTyped(t *testing.T) {
	for name, want := range map[string]Strategy{
		"ROUND":                 RoundRobin(),
		"RoundRobin":            RoundRobin(),
		"  round  robin\r\n":    RoundRobin(),
		"CONSISTENT_HASH":       ConsistentHash(),
		"LEAST_FREQUENTLY_USED": LFU(),
		"least recently used":   LRU(),
		"Least\u3000Active":     LeastActive(),
		"fail-over":             Failover(),
		"BUSYOVER":              Busyover(),
	} {
		got, err := Parse(name)
		require.NoError(t, err)
		assert.Equal(t, want, got, name)
	}
}

func TestParseErrorListsTheNames(t *testing.T) {
	for _, name := range []string{"", "least", "firstt", "轮询"} {
		_, err := Parse(name)
		require.ErrorContains(t, err, `"`+name+`"`)
		for _, s := range all() {
			require.ErrorContains(t, err, s.String())
		}
	}
	_, err := Parse("SHARDING_BROADCAST")
	assert.ErrorContains(t, err, "use the Broadcast option")
}
