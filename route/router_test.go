package route

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// named makes a peer of each letter. A capital is a full peer.
func named(letters string) []Peer {
	var peers []Peer
	for letter := range strings.SplitSeq(letters, "") {
		name := strings.ToLower(letter)
		peers = append(peers, Peer{Name: name, Full: name != letter})
	}
	return peers
}

// picks returns the names chosen for n tasks of a job, with "-" for a wait.
func picks(r *Router, s Strategy, job string, peers []Peer, n int) string {
	var chosen strings.Builder
	for range n {
		if i, ok := r.Pick(s, job, peers); ok {
			chosen.WriteString(peers[i].Name)
		} else {
			chosen.WriteString("-")
		}
	}
	return chosen.String()
}

// Each scenario must hold for its own strategy and for none of the other nine.
var scenarios = map[Strategy]func(r *Router, s Strategy) bool{
	First(): func(r *Router, s Strategy) bool {
		return picksOfJobs(r, s, named("abc"), 30) == strings.Repeat("a", 30) && picks(r, s, "job", named("Abc"), 2) == "--"
	},
	Last(): func(r *Router, s Strategy) bool {
		return picksOfJobs(r, s, named("abc"), 30) == strings.Repeat("c", 30) && picks(r, s, "job", named("abC"), 2) == "--"
	},
	Failover(): func(r *Router, s Strategy) bool {
		peers := named("Abc")
		peers[1].Busy, peers[1].Running = true, 9
		return picks(r, s, "job", peers, 60) == strings.Repeat("b", 60) && picks(r, s, "job", named("abc"), 2) == "aa"
	},
	Busyover(): func(r *Router, s Strategy) bool {
		peers := named("aBcd")
		peers[0].Busy, peers[2].Running = true, 9
		return picks(r, s, "job", peers, 3) == "ccc" && picks(r, s, "job", peers[:2], 1) == "-"
	},
	LeastActive(): func(r *Router, s Strategy) bool {
		peers := []Peer{{Name: "a", Running: 5}, {Name: "b", Running: 2, Busy: true}, {Name: "c", Full: true}, {Name: "d", Running: 3}}
		return picksOfJobs(r, s, peers, 40) == strings.Repeat("b", 40)
	},
	ConsistentHash(): func(r *Router, s Strategy) bool {
		homes := picksOfJobs(r, s, named("abc"), 60)
		return strings.Contains(homes, "a") && strings.Contains(homes, "c") &&
			picksOfJobs(r, s, named("abc"), 60) == homes &&
			picksOfJobs(r, s, named("Abc"), 60) == strings.ReplaceAll(homes, "a", "-")
	},
	Random(): func(r *Router, s Strategy) bool {
		chosen := picks(r, s, "job", named("aBc"), 1000)
		return strings.Contains(chosen, "aac") && strings.Contains(chosen, "cca") && !strings.ContainsAny(chosen, "b-")
	},
	// A peer that was full just waits for its turn, whatever its load.
	RoundRobin(): func(r *Router, s Strategy) bool {
		peers := named("abc")
		peers[1].Running = 9
		return picks(r, s, "job", named("aBC"), 5) == "aaaaa" && picks(r, s, "job", named("AbC"), 1) == "b" &&
			picks(r, s, "job", named("aBC"), 1) == "a" && picks(r, s, "job", peers, 30) == strings.Repeat("bca", 10)
	},
	// After a, a, a, c, c, b the least recent is a, the least frequent b, and next in turn c.
	LRU(): func(r *Router, s Strategy) bool { return afterAAACCB(r, s, 30) == strings.Repeat("acb", 10) },
	LFU(): func(r *Router, s Strategy) bool { return afterAAACCB(r, s, 33) == "bcb"+strings.Repeat("cab", 10) },
}

func picksOfJobs(r *Router, s Strategy, peers []Peer, jobs int) string {
	var chosen strings.Builder
	for job := range jobs {
		chosen.WriteString(picks(r, s, "job-"+strconv.Itoa(job), peers, 1))
	}
	return chosen.String()
}

func afterAAACCB(r *Router, s Strategy, n int) string {
	picks(r, s, "job", named("aBC"), 3)
	picks(r, s, "job", named("ABc"), 2)
	picks(r, s, "job", named("AbC"), 1)
	return picks(r, s, "job", named("abc"), n)
}

func TestEachStrategyDiffersFromAllOthers(t *testing.T) {
	for _, owner := range all() {
		t.Run(owner.String(), func(t *testing.T) {
			for _, s := range all() {
				assert.Equal(t, s == owner, scenarios[owner](NewRouter(), s), "with %v", s)
			}
		})
	}
}

func TestNoStrategyChoosesAFullPeerOrWaitsWithoutCause(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), NewRouter()
	for range 3000 {
		var peers []Peer
		var room, idle bool
		for _, p := range named("aabccc") {
			if random.IntN(2) == 0 {
				p.Running, p.Busy, p.Full = random.IntN(3), random.IntN(2) == 0, random.IntN(2) == 0
				peers, room, idle = append(peers, p), room || !p.Full, idle || !p.Full && !p.Busy
			}
		}
		for _, s := range all() {
			i, ok := r.Pick(s, s.String(), peers)
			require.False(t, ok && peers[i].Full, s)
			switch s {
			case First(), Last(), ConsistentHash():
			case Busyover():
				require.Equal(t, idle, ok)
			default:
				require.Equal(t, room, ok, s)
			}
		}
	}
}

func TestManyJobsSpreadEvenlyOnTheirFirstPick(t *testing.T) {
	for _, s := range []Strategy{RoundRobin(), Random(), ConsistentHash(), LFU(), LRU(), LeastActive()} {
		for _, letters := range []string{"abcd", "aaaa", "abbb"} {
			r, peers, counts := NewRouter(), named(letters), make([]int, 4)
			for job := range 8000 {
				i, _ := r.Pick(s, "job-"+strconv.Itoa(job), peers)
				counts[i]++
			}
			assert.InDeltaSlice(t, []int{2000, 2000, 2000, 2000}, counts, 300, "%v on %s", s, letters)
		}
	}
}

func TestPeersThatShareANameTakeEqualTurns(t *testing.T) {
	for _, s := range []Strategy{RoundRobin(), LFU(), LRU(), LeastActive()} {
		r, counts := NewRouter(), make([]int, 4)
		for range 40 {
			i, _ := r.Pick(s, "job", named("aaab"))
			counts[i]++
		}
		assert.Equal(t, []int{10, 10, 10, 10}, counts, s)
	}
}

func TestRoundRobinSharesTheTurnsOfAFullPeer(t *testing.T) {
	assert.Equal(t, 10, strings.Count(picks(NewRouter(), RoundRobin(), "job", named("aBc"), 20), "a"))
}

func TestTurnsAreKeptPerJobAndNotSpentOnAWait(t *testing.T) {
	for _, s := range []Strategy{RoundRobin(), LFU(), LRU()} {
		r, chosen := NewRouter(), ""
		for range 6 {
			chosen += picks(r, s, "job", named("abc"), 1)
			picks(r, s, "other", named("abc"), 2)
			picks(r, s, "job", named("ABC"), 2)
		}
		assert.Equal(t, picks(NewRouter(), s, "job", named("abc"), 6), chosen, s)
	}
}

func TestConsistentHashMovesOnlyTheJobsOfAPeerThatLeft(t *testing.T) {
	before := picksOfJobs(NewRouter(), ConsistentHash(), named("abcd"), 1000)
	after := picksOfJobs(NewRouter(), ConsistentHash(), named("acd"), 1000)
	for job := range before {
		require.Equal(t, before[job] == 'b', before[job] != after[job], "job %d", job)
	}
}

// Leaders of different versions must agree, or every deploy would move jobs.
func TestConsistentHashIsPinned(t *testing.T) {
	assert.Equal(t, "abddcbcdcbcdabbaacabcdcd", picksOfJobs(NewRouter(), ConsistentHash(), named("abcd"), 24))
}

func TestLFUDoesNotFloodAPeerThatJoins(t *testing.T) {
	r := NewRouter()
	picks(r, LFU(), "job", named("ac"), 1000)
	assert.Equal(t, 10, strings.Count(picks(r, LFU(), "job", named("abc"), 30), "b"))
}

func TestLRUKeepsItsOrderAsPeersComeAndGo(t *testing.T) {
	r := NewRouter()
	for _, letters := range []string{"ACd", "aCD", "AcD"} {
		picks(r, LRU(), "job", named(letters), 1)
	}
	assert.Equal(t, "bdcbdc", picks(r, LRU(), "job", named("bcd"), 6))
}

func TestChangingStrategyForgetsTheOldScores(t *testing.T) {
	r := NewRouter()
	picks(r, LRU(), "job", named("aB"), 100)
	assert.Equal(t, 5, strings.Count(picks(r, LFU(), "job", named("ab"), 10), "b"))
}

func TestStateIsBounded(t *testing.T) {
	r := NewRouter()
	picksOfJobs(r, RoundRobin(), named("ab"), maxJobs+10)
	assert.Equal(t, maxJobs, r.jobs.Len())
	for i := range 100 {
		r.Pick(LFU(), "job", []Peer{{Name: "pod-" + strconv.Itoa(i)}})
	}
	assert.Len(t, r.historyOf("job", lfu).usage, 1)
}

func TestPickDoesNotAllocate(t *testing.T) {
	r, peers := NewRouter(), named("abc")
	for _, s := range all() {
		assert.Zero(t, testing.AllocsPerRun(100, func() { r.Pick(s, "a job with a name of more than 32 bytes", peers) }), s)
	}
}

func BenchmarkPick(b *testing.B) {
	for _, s := range all() {
		b.Run(s.String(), func(b *testing.B) {
			r, peers := NewRouter(), named("abcdefghij")
			b.ReportAllocs()
			for b.Loop() {
				r.Pick(s, "userDataShardingJob", peers)
			}
		})
	}
}
