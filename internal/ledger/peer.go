package ledger

import (
	"context"
	"encoding/json"
	"time"

	"github.com/x/jobkit/internal/store"
)

// SilentBeats is how many beats a peer may miss before it gets no new work.
const SilentBeats = 3

// Presence is what a peer publishes with each beat.
type Presence struct {
	Name     string `json:"name"`
	Addr     string `json:"addr"`
	Catalog  string `json:"catalog"`
	Workers  int    `json:"workers"`
	Running  int    `json:"running"`
	Draining bool   `json:"draining"`
	// Reached says that its endpoint has had a request from a leader.
	Reached bool          `json:"reached"`
	Skew    time.Duration `json:"skew"`
}

// Encode returns the text for the registry.
func (p Presence) Encode() string {
	data, _ := json.Marshal(p) // strings and numbers always encode
	return string(data)
}

// DecodePresence gives a peer with no workers for text that is unreadable.
func DecodePresence(info string) Presence {
	var p Presence
	if json.Unmarshal([]byte(info), &p) != nil {
		return Presence{}
	}
	return p
}

// Status is what the leader publishes of what only it knows.
type Status struct {
	// Problems says, by peer ID, why dispatches fail.
	Problems map[string]string `json:"problems,omitempty"`
	// Lag is how long the oldest tick that the leader has yet to fire has been due, in whole seconds.
	Lag time.Duration `json:"lag,omitempty"`
}

// Encode returns the stored form.
func (s Status) Encode() string {
	data, _ := json.Marshal(s) // strings and numbers always encode
	return string(data)
}

// PutStatus publishes an encoded Status.
func PutStatus(b *store.Batch, status string) { b.Put(store.Meta, statusField, status) }

// Status returns what the latest leader published.
func (l *Ledger) Status(ctx context.Context) (Status, error) {
	var s Status
	records, err := l.get(ctx, store.Meta, []string{statusField})
	if err != nil || records[0] == "" {
		return s, err
	}
	return s, json.Unmarshal([]byte(records[0]), &s)
}
