package schedule

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readRows(t testing.TB, file string) [][]string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	var rows [][]string
	for line := range strings.Lines(string(data)) {
		rows = append(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
	}
	require.Greater(t, len(rows), 1)
	return rows[1:]
}

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	require.NoError(t, err)
	return zone
}

func mustParse(t testing.TB, spec string) *Cron {
	t.Helper()
	c, err := Parse(spec, time.UTC)
	require.NoError(t, err)
	return c
}

func mustTime(t testing.TB, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func nextTimes(s Schedule, after time.Time, n int) []time.Time {
	var ticks []time.Time
	for tick, ok := s.Next(after); ok && len(ticks) < n; tick, ok = s.Next(tick) {
		ticks = append(ticks, tick)
	}
	return ticks
}

// inUTC writes ticks as the rows do.
func inUTC(ticks []time.Time) string {
	if len(ticks) == 0 {
		return "none"
	}
	texts := make([]string, len(ticks))
	for i, tick := range ticks {
		texts[i] = tick.UTC().Format(time.RFC3339Nano)
	}
	return strings.Join(texts, ",")
}

func TestRows(t *testing.T) {
	for file, prefix := range map[string]string{"quartz.tsv": "quartz:", "unix.tsv": "", "dst.tsv": ""} {
		t.Run(file, func(t *testing.T) {
			for _, row := range readRows(t, file) {
				spec, zone, from, want := prefix+row[0], mustZone(t, row[1]), mustTime(t, row[2]), row[3]
				c, err := Parse(spec, zone)
				if err != nil {
					assert.Equal(t, "none", want, "%v", err)
					assert.Contains(t, err.Error(), "never fire")
					continue
				}
				ticks := nextTimes(c, from, 5)
				if !assert.Equal(t, want, inUTC(ticks), row) || len(ticks) == 0 {
					continue
				}
				count, latest := c.Backlog(ticks[0], ticks[len(ticks)-1], 2)
				assert.EqualValues(t, len(ticks), count, row)
				assert.Equal(t, inUTC(ticks[max(len(ticks)-2, 0):]), inUTC(latest), row)
			}
		})
	}
}

func TestInvalidRows(t *testing.T) {
	for _, row := range readRows(t, "invalid.tsv") {
		for _, prefix := range []string{"", "quartz:", "unix:"} {
			_, err := Parse(prefix+row[0], time.UTC)
			assert.Error(t, err, "%s%s: %s", prefix, row[0], row[1])
		}
	}
}
