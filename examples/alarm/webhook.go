package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/x/jobkit"
)

// alarm is the webhook's body. Change it to the shape that your chat or pager takes.
type alarm struct {
	Text string           `json:"text"`
	Kind jobkit.EventKind `json:"kind"`
	Job  string           `json:"job,omitempty"`
	Run  jobkit.RunID     `json:"run,omitempty"`
}

// quietFor keeps a job that fails every second from sending an alarm every second.
const quietFor = 10 * time.Minute

// webhook needs no lock, since OnEvent is called one event at a time.
type webhook struct {
	url    string
	client *http.Client
	// sent holds the alarms since quietSince, by kind and job.
	sent       map[[2]string]bool
	quietSince time.Time
}

func newWebhook(url string) *webhook {
	return &webhook{url: url, client: &http.Client{Timeout: 5 * time.Second}}
}

// onEvent may take its time: it holds up later events, and never a job.
func (w *webhook) onEvent(e jobkit.Event) {
	switch e.Kind {
	case jobkit.EventRunFailed, jobkit.EventRunMissed, jobkit.EventTaskStuck, jobkit.EventJobBroken, jobkit.EventDataLost:
	default:
		return
	}
	if time.Since(w.quietSince) >= quietFor {
		w.sent, w.quietSince = map[[2]string]bool{}, time.Now()
	}
	key := [2]string{string(e.Kind), e.Job}
	if w.sent[key] {
		return
	}
	const tries = 3
	for try := 1; ; try++ {
		err := w.post(alarm{fmt.Sprintf("%s %s: %s", e.Kind, e.Job, e.Message), e.Kind, e.Job, e.RunID})
		if err == nil {
			w.sent[key] = true
			return
		}
		if try == tries {
			slog.Error("the alarm was not sent", "kind", e.Kind, "job", e.Job, "error", err)
			return
		}
		time.Sleep(time.Duration(try) * time.Second)
	}
}

func (w *webhook) post(a alarm) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	response, err := w.client.Post(w.url, "application/json", bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err) // without the URL, which is the webhook's secret
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
