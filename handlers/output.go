package handlers

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"unicode/utf8"
)

// maxLine keeps a line within what a task's log stores uncut, and bounds the memory for output that has no line breaks.
const maxLine = 4 << 10

// lineLog logs each line of one of a process's outputs.
type lineLog struct {
	ctx     context.Context
	log     *slog.Logger
	level   slog.Level
	partial []byte
	// last is the latest line that was not blank.
	last string
}

func (l *lineLog) Write(p []byte) (int, error) {
	rest := append(l.partial, p...)
	for {
		if end := bytes.IndexByte(rest[:min(len(rest), maxLine+1)], '\n'); end >= 0 {
			l.emit(rest[:end])
			rest = rest[end+1:]
			continue
		}
		if len(rest) <= maxLine {
			l.partial = append(l.partial[:0], rest...)
			return len(p), nil
		}
		end := maxLine
		for end > maxLine-utf8.UTFMax && !utf8.RuneStart(rest[end]) {
			end--
		}
		l.emit(rest[:end])
		rest = rest[end:]
	}
}

// flush logs a last line that had no line break.
func (l *lineLog) flush() { l.emit(l.partial) }

func (l *lineLog) emit(line []byte) {
	if text := strings.TrimRight(validText(line), "\r"); strings.TrimSpace(text) != "" {
		l.last = text
		l.log.Log(l.ctx, l.level, text)
	}
}

func validText(b []byte) string { return strings.ToValidUTF8(string(b), string(utf8.RuneError)) }
