package handlers

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/x/jobkit"
	"github.com/x/jobkit/jobkittest"
)

func TestLinesDoNotDependOnHowOutputArrives(t *testing.T) {
	full, wide := strings.Repeat("x", maxLine), strings.Repeat("长", maxLine/3)
	output := "one\r\n\n  two\n" + full + "\n" + wide + wide + "长\nbad\xff\nlast"
	want := []string{"one", "  two", full, wide, wide, "长", "bad\uFFFD", "last"}
	for _, size := range []int{1, 2, 1000, maxLine, maxLine + 1, len(output)} {
		out := jobkittest.Call(t.Context(), func(ctx context.Context, task *jobkit.Task) error {
			l := &lineLog{ctx: ctx, log: task.Logger()}
			for chunk := range slices.Chunk([]byte(output), size) {
				n, err := l.Write(chunk)
				if n != len(chunk) || err != nil || len(l.partial) > maxLine {
					t.Fatalf("wrote %d of %d bytes and holds %d: %v", n, len(chunk), len(l.partial), err)
				}
			}
			l.flush()
			return nil
		}, jobkittest.Input{})
		var got []string
		for _, line := range out.Logs {
			got = append(got, line.Text)
		}
		assert.Equal(t, want, got, "in chunks of %d", size)
	}
}
