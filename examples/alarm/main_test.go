package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/x/jobkit"
)

func TestAFailureReachesTheWebhook(t *testing.T) {
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run("", out)) }()
	text, err := io.ReadAll(printed)
	require.NoError(t, err)

	var got alarm
	require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(string(text), "the webhook got ")), &got))
	assert.Equal(t, jobkit.EventRunFailed, got.Kind)
	assert.Equal(t, "sendInvoices", got.Job)
	assert.NotEmpty(t, got.Run)
	assert.Contains(t, got.Text, "the mail server refused the login")
}

// inProcess answers with a status and no socket, which would stop fake time.
type inProcess func() int

func (status inProcess) RoundTrip(*http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.WriteHeader(status())
	return recorder.Result(), nil
}

func TestAlarmsAreRetriedAndNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hook, posts, status := newWebhook("/hook"), 0, http.StatusBadGateway
		hook.client.Transport = inProcess(func() int {
			posts++
			return status
		})
		postsFor := func(kind jobkit.EventKind, job string) int {
			posts = 0
			hook.onEvent(jobkit.Event{Kind: kind, Job: job})
			return posts
		}
		assert.Equal(t, 3, postsFor(jobkit.EventRunFailed, "a"))
		status = http.StatusOK
		assert.Equal(t, 1, postsFor(jobkit.EventRunFailed, "a"))
		assert.Equal(t, 0, postsFor(jobkit.EventRunFailed, "a"))
		assert.Equal(t, 1, postsFor(jobkit.EventRunFailed, "b"))
		assert.Equal(t, 0, postsFor(jobkit.EventRunSkipped, "c"))
		time.Sleep(quietFor)
		assert.Equal(t, 1, postsFor(jobkit.EventRunFailed, "a"))
	})
}
