package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
func mebibytes(bytes int64) float64  { return float64(bytes) / (1 << 20) }

func count[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// figure gives about as many digits as a benchmark can vouch for, and a dash for what was not measured.
func figure(value float64, unit string) string {
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return "–"
	case value >= 100 || value == 0:
		return count(int64(math.Round(value))) + unit
	case value >= 1:
		return fmt.Sprintf("%.1f%s", value, unit)
	}
	return fmt.Sprintf("%.2g%s", value, unit)
}

func inMicros(value float64) string    { return figure(value, " µs") }
func inMillis(value float64) string    { return figure(value, " ms") }
func inMebibytes(value float64) string { return figure(value, " MiB") }
func times(ratio float64) string       { return figure(ratio, "×") }

// scriptTime allows for Redis logging no script under slowScript.
func scriptTime(ms float64) string {
	if ms < millis(slowScript) {
		return "under " + inMillis(millis(slowScript))
	}
	return inMillis(ms)
}

func describeFootprint(f footprint) string {
	return fmt.Sprintf("replica %s, Redis %s, history %s",
		inMebibytes(mebibytes(f.RSS)), inMebibytes(mebibytes(f.RedisMemory)), inMebibytes(mebibytes(f.History)))
}

// table renders Markdown, or nothing if there are no rows.
func table(title string, header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	text := "## " + title + "\n\n| " + strings.Join(header, " | ") + " |\n|" + strings.Repeat("---|", len(header)) + "\n"
	for _, row := range rows {
		text += "| " + strings.Join(row, " | ") + " |\n"
	}
	return text + "\n"
}
