package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"
)

// model is a spec together with its meaning, made without the parser.
type model struct {
	spec                    string
	seconds, minutes, hours []int
	day                     func(wall time.Time) bool
	wildcardHour            bool
}

func (m model) matches(wall time.Time) bool {
	hour, minute, second := wall.Clock()
	return slices.Contains(m.hours, hour) && slices.Contains(m.minutes, minute) && slices.Contains(m.seconds, second) && m.day(wall)
}

// walk watches a wall clock from two days before from, and applies the
// clock-change rule as the docs word it. It returns the ticks in (from, to].
func (m model) walk(zone *time.Location, from, to time.Time, step time.Duration) []time.Time {
	wallAt := func(t time.Time) time.Time {
		_, offset := t.In(zone).Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	var ticks []time.Time
	t := from.Add(-48 * time.Hour).Truncate(step)
	for reached := wallAt(t); !t.After(to); t = t.Add(step) {
		wall := wallAt(t)
		fires := m.wildcardHour && m.matches(wall)
		for !m.wildcardHour && reached.Before(wall) {
			reached = reached.Add(step)
			fires = fires || m.matches(reached)
		}
		if fires && t.After(from) {
			ticks = append(ticks, t)
		}
	}
	return ticks
}

// randomField returns a field that counts from 0, with its values. Half of the
// time a list starts at favorite.
func randomField(r *rand.Rand, size, favorite int) (text string, values []int, wildcard bool) {
	if r.IntN(3) == 0 {
		step := 1 + r.IntN(size/4)
		for n := 0; n < size; n += step {
			values = append(values, n)
		}
		return []string{"*/", "0/", "/"}[r.IntN(3)] + strconv.Itoa(step), values, true
	}
	var terms []string
	for i := range 1 + r.IntN(3) {
		low, length, step := r.IntN(size), r.IntN(2)*r.IntN(size/2), 1+r.IntN(3)
		if i == 0 && r.IntN(2) == 0 {
			low = favorite
		}
		for n := 0; n <= length; n += step {
			values = append(values, (low+n)%size)
		}
		terms = append(terms, fmt.Sprintf("%d-%d/%d", low, (low+length)%size, step))
	}
	slices.Sort(values)
	values = slices.Compact(values)
	return strings.Join(terms, ","), values, len(values) == size
}

// nearestWorkdayIs searches outwards from target for a workday of wall's month.
func nearestWorkdayIs(wall time.Time, target int) bool {
	for _, distance := range []int{0, -1, 1, -2, 2} {
		day := wall.AddDate(0, 0, target-wall.Day()+distance)
		inMonth := day.Month() == wall.Month()
		if distance == 0 && !inMonth {
			break
		}
		if inMonth && day.Weekday() != time.Saturday && day.Weekday() != time.Sunday {
			return day.Day() == wall.Day()
		}
	}
	return false
}

// randomDays returns the last three fields of a Quartz spec, aimed at near.
func randomDays(r *rand.Rand, near time.Time) (string, func(time.Time) bool) {
	length := func(t time.Time) int { return t.AddDate(0, 1, 1-t.Day()).AddDate(0, 0, -1).Day() }
	date, left, weekday, nth := near.Day(), length(near)-near.Day(), near.Weekday(), (near.Day()+6)/7
	switch r.IntN(9) {
	case 0:
		return fmt.Sprintf("%d %d ?", date, near.Month()), func(t time.Time) bool { return t.Day() == date && t.Month() == near.Month() }
	case 1:
		return fmt.Sprintf("L-%d * ?", left), func(t time.Time) bool { return t.Day() == length(t)-left }
	case 2:
		return fmt.Sprintf("%dW * ?", date), func(t time.Time) bool { return nearestWorkdayIs(t, date) }
	case 3:
		return fmt.Sprintf("L-%dW * ?", left), func(t time.Time) bool { return nearestWorkdayIs(t, length(t)-left) }
	case 4:
		return fmt.Sprintf("? * %d", weekday+1), func(t time.Time) bool { return t.Weekday() == weekday }
	case 5:
		return fmt.Sprintf("? * %d#%d", weekday+1, nth), func(t time.Time) bool { return t.Weekday() == weekday && (t.Day()+6)/7 == nth }
	case 6:
		return fmt.Sprintf("? * %dL", weekday+1), func(t time.Time) bool { return t.Weekday() == weekday && t.AddDate(0, 0, 7).Month() != t.Month() }
	case 7:
		return fmt.Sprintf("* * ? %d", near.Year()), func(t time.Time) bool { return t.Year() == near.Year() }
	}
	return "* * ?", func(time.Time) bool { return true }
}

func randomModel(r *rand.Rand, near time.Time, withSeconds bool) model {
	m := model{seconds: []int{0}}
	seconds, minutes, hours, days := "0", "", "", ""
	if withSeconds {
		seconds, m.seconds, _ = randomField(r, 60, 0)
	}
	minutes, m.minutes, _ = randomField(r, 60, 0)
	hours, m.hours, m.wildcardHour = randomField(r, 24, (near.Hour()+r.IntN(2))%24)
	days, m.day = randomDays(r, time.Date(near.Year(), near.Month(), near.Day(), 0, 0, 0, 0, time.UTC))
	m.spec = strings.Join([]string{"quartz:" + seconds, minutes, hours, days}, " ")
	return m
}

// changeAfter returns the last minute before the zone's next clock change.
func changeAfter(t *testing.T, from time.Time) time.Time {
	t.Helper()
	_, before := from.Zone()
	limit := from.AddDate(1, 0, 0)
	for _, step := range []time.Duration{24 * time.Hour, time.Minute} {
		for {
			if _, offset := from.Add(step).Zone(); offset != before {
				break
			}
			from = from.Add(step)
			require.True(t, from.Before(limit), "no clock change in %v", from.Location())
		}
	}
	return from
}

func checkAgainstWalk(t *testing.T, r *rand.Rand, near time.Time, step, reach time.Duration) {
	t.Helper()
	m := randomModel(r, near, step == time.Second)
	from, to := near.Add(-time.Duration(r.Int64N(int64(reach)))), near.Add(reach)
	want := m.walk(near.Location(), from, to, step)
	c, err := Parse(m.spec, near.Location())
	require.NoError(t, err)
	where := fmt.Sprintf("%q in %v from %v", m.spec, near.Location(), from)

	check := func(after time.Time) {
		got, ok := c.Next(after)
		i, found := slices.BinarySearchFunc(want, after, time.Time.Compare)
		if found {
			i++
		}
		if i == len(want) {
			require.True(t, !ok || got.After(to), "%s: extra tick %v", where, got)
		} else if !ok || !got.Equal(want[i]) {
			t.Fatalf("%s: Next(%v) = %v, want %v", where, after, got, want[i])
		}
	}
	check(from)
	for _, tick := range want {
		check(tick)
	}
	for minutes := -70; minutes <= 130; minutes += 10 {
		if after := near.Add(time.Duration(minutes+1)*time.Minute - time.Duration(r.IntN(3))*time.Second); after.After(from) {
			check(after)
		}
	}

	for range min(len(want), 4) {
		first := r.IntN(len(want))
		last := first + r.IntN(len(want)-first)
		until, keep := want[last].Add(time.Duration(r.IntN(2))*(step-1)), r.IntN(20)
		count, latest := c.Backlog(want[first], until, keep)
		require.EqualValues(t, last-first+1, count, where)
		require.Equal(t, inUTC(want[max(first, last+1-keep):last+1]), inUTC(latest), where)
	}
}

func TestNextAndBacklogAgreeWithAWalk(t *testing.T) {
	for i, place := range []struct{ zone, from string }{
		{"America/New_York", "2027-01-01"},
		{"America/New_York", "2027-07-01"},
		{"Europe/Berlin", "2044-01-01"}, // past the listed changes
		{"Europe/Dublin", "2044-07-01"},
		{"Australia/Lord_Howe", "2027-01-01"}, // by half an hour
		{"Australia/Lord_Howe", "2027-07-01"},
		{"Antarctica/Troll", "2027-01-01"}, // by two hours
		{"Antarctica/Troll", "2027-07-01"},
		{"America/Santiago", "2024-01-01"}, // at midnight
		{"America/Santiago", "2024-07-01"},
		{"America/Havana", "2024-07-01"},
		{"America/St_Johns", "2006-07-01"}, // at 00:01, back into yesterday
		{"Pacific/Chatham", "2027-07-01"},  // at 02:45
		{"Africa/Casablanca", "2024-01-01"},
		{"Asia/Kathmandu", "1985-07-01"},    // by 15 minutes, at new year
		{"Pacific/Apia", "2011-12-01"},      // a whole day skipped
		{"Pacific/Kwajalein", "1993-01-01"}, // likewise
	} {
		t.Run(place.zone+"/"+place.from, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, uint64(i)))
			change := changeAfter(t, mustTime(t, place.from+"T00:00:00Z").In(mustZone(t, place.zone)))
			for range 40 {
				checkAgainstWalk(t, r, change, time.Minute, 30*time.Hour)
			}
			checkAgainstWalk(t, r, change, time.Second, 3*time.Hour)
		})
	}
	t.Run("month ends", func(t *testing.T) {
		r := rand.New(rand.NewPCG(2, 0))
		zone := mustZone(t, "Australia/Sydney")
		for range 150 {
			near := time.Date(2026+r.IntN(90), time.Month(1+r.IntN(12)), r.IntN(4)-1, 0, 0, 0, 0, zone)
			checkAgainstWalk(t, r, near, time.Minute, 72*time.Hour)
		}
	})
}

func TestUnixDialectAgreesWithRobfig(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	field := func(low, high int) string {
		a := low + r.IntN(high-low+1)
		b, step := a+r.IntN(high-a+1), 1+r.IntN(6)
		return []string{
			"*", strconv.Itoa(a), fmt.Sprintf("*/%d", step), fmt.Sprintf("%d/%d", a, step), fmt.Sprintf("%d,*", a),
			fmt.Sprintf("%d-%d", a, b), fmt.Sprintf("%d-%d/%d", a, b, step), fmt.Sprintf("%d,%d", b, a),
		}[r.IntN(8)]
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
	for range 3000 {
		fields := []string{field(0, 59), field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 6)}
		spec := strings.Join(fields[r.IntN(2):], " ")
		theirs, err := parser.Parse(spec)
		require.NoError(t, err)
		ours := mustParse(t, spec)
		for range 5 {
			after := time.Unix(r.Int64N(4e9), r.Int64N(1e9)).UTC()
			got, _ := ours.Next(after)
			require.Equal(t, theirs.Next(after), got, "%q after %v", spec, after)
		}
	}
}
