package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTwoLuckyTurnsDoNotShowThatACrowdHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quick := func(wasCrowded bool, waits ...time.Duration) bool {
			return turnsComeQuickly(time.Now(), wasCrowded, func() {
				time.Sleep(waits[0])
				waits = waits[1:]
			})
		}
		assert.True(t, quick(false, 0))
		assert.False(t, quick(false, crowdedAfter))
		assert.True(t, quick(true, 0, 0, 0))
		assert.False(t, quick(true, 0, 0, crowdedAfter))
	})
}
