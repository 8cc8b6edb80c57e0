package model

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// A run's ID is its job's name, "@", and a suffix. A tick's suffix is its time. Any other is a letter for its kind and
// a hash of what made it, so that making the same run twice gives the same ID.

// RunID joins a job's name and a suffix.
func RunID(job, suffix string) string { return job + "@" + suffix }

// JobOf returns the job that a run ID belongs to, or "" if it is no run ID.
func JobOf(id string) string { return id[:max(strings.LastIndexByte(id, '@'), 0)] }

// SuffixOf returns what follows the job's name in a run ID.
func SuffixOf(id string) string { return id[strings.LastIndexByte(id, '@')+1:] }

// TickID returns the ID of a tick's run.
func TickID(job string, tick int64) string {
	var digits [20]byte
	return RunID(job, string(strconv.AppendInt(digits[:0], tick, 10)))
}

// KeyedID returns the ID of the run that a trigger with a key makes.
func KeyedID(job, key string) string { return derivedID(job, "k", key) }

// ManualID returns the ID of a trigger's run, from random text.
func ManualID(job, random string) string { return derivedID(job, "m", random) }

// HashBytes is the length of the hash in a suffix, which spells it in hexadecimal.
const HashBytes = 12

func derivedID(job, kind, from string) string {
	sum := sha256.Sum256([]byte(from))
	return RunID(job, kind+hex.EncodeToString(sum[:HashBytes]))
}

// incarnation tells a run from an earlier one with the same ID, which a key can make once that one is trimmed.
func (r *Run) incarnation() string { return r.ID + "#" + strconv.FormatInt(r.Order, 10) }

// A step's ID ends with these many digits of a hash of its pipeline's incarnation. The rest is the same in every incarnation.
const incarnationDigits = 6

// stepID returns the ID of the nth run of one of r's steps, counting from 0.
func (r *Run) stepID(step Step, n int) string {
	id := derivedID(step.Job, "s", lastingPart(r.ID)+"#"+strconv.Itoa(n)+"#"+step.Name)
	return lastingPart(id) + shortHash(r.incarnation(), incarnationDigits)
}

// lastingPart returns the part of a run's ID that stays the same when its tick is run again after a trim or a loss of data.
func lastingPart(id string) string {
	if suffix := SuffixOf(id); len(suffix) > incarnationDigits && suffix[0] == 's' {
		return id[:len(id)-incarnationDigits]
	}
	return id
}

func shortHash(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:digits/2])
}

// TaskKey returns the idempotency key of a run's task.
//
// The position of a task that Split added depends on the order in which others ended. If the tick is run again,
// other work may have that position, and must not be taken for done. So such a task's key also depends on its value.
func TaskKey(run string, index int, a *Assignment) string {
	const valueDigits = 16
	key := lastingPart(run) + "#" + strconv.Itoa(index)
	if index >= a.Shards {
		key += "#" + shortHash(strconv.Itoa(a.Shard)+"#"+a.ShardParam, valueDigits)
	}
	return key
}

// TicketName names one assignment of a task. serial tells the task's tickets apart.
func TicketName(run string, task int, serial int64) string {
	return run + "#" + strconv.Itoa(task) + "#" + strconv.FormatInt(serial, 36)
}

// SplitTicket returns the run and the task that a ticket's name holds, or "" for no run.
func SplitTicket(name string) (run string, task int) {
	run, task, _ = splitTicket(name)
	return run, task
}

func splitTicket(name string) (run string, task int, serial int64) {
	at := strings.LastIndexByte(name, '@') + 1
	suffix, numbers, _ := strings.Cut(name[at:], "#")
	taskText, serialText, _ := strings.Cut(numbers, "#")
	task, taskErr := strconv.Atoi(taskText)
	serial, serialErr := strconv.ParseInt(serialText, 36, 64)
	if taskErr != nil || serialErr != nil || task < 0 {
		return "", 0, 0
	}
	return name[:at+len(suffix)], task, serial
}
