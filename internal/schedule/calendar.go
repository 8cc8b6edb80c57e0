package schedule

import (
	"math/bits"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60

	// The bounds of the year field.
	firstYear = 1970
	lastYear  = 2199

	// endOfTime is the start of the year 10000, where every search stops.
	endOfTime = 253402300800
)

// set holds numbers from 0 to 63.
type set uint64

func (s set) has(n int) bool { return s>>n&1 != 0 }
func (s set) size() int      { return bits.OnesCount64(uint64(s)) }

// below returns the members less than n.
func (s set) below(n int) set { return s & (1<<n - 1) }

// from returns the least member that is n or more, or 64.
func (s set) from(n int) int { return bits.TrailingZeros64(uint64(s >> n << n)) }

// yearSet holds years from firstYear to lastYear. Empty, it stands for any year.
type yearSet [4]set

func (y *yearSet) add(year int) { y[(year-firstYear)/64] |= 1 << ((year - firstYear) % 64) }
func (y *yearSet) open() bool   { return *y == yearSet{} }

func (y *yearSet) has(year int) bool {
	return y.open() || year >= firstYear && year <= lastYear && y[(year-firstYear)/64].has((year-firstYear)%64)
}

// calendar matches wall times and knows nothing of zones. A wall time is a
// clock's reading, as the Unix second at which a clock in UTC shows it.
type calendar struct {
	seconds, minutes, hours, months set

	days  dayRules
	years yearSet
}

// next returns the first match at or after wall.
func (c *calendar) next(wall int64) (int64, bool) {
	for wall < endOfTime {
		m, day, second := locate(wall)
		if m.year > lastYear && !c.years.open() {
			break
		}
		if !c.years.has(m.year) {
			wall = time.Date(m.year+1, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
			continue
		}
		days := c.daysIn(m)
		if days.has(day) {
			if match, ok := c.nextInDay(second); ok {
				return m.midnight(day) + int64(match), true
			}
		}
		if later := days.from(day + 1); later <= m.length {
			match, _ := c.nextInDay(0)
			return m.midnight(later) + int64(match), true
		}
		wall = m.midnight(m.length + 1)
	}
	return 0, false
}

// nextInDay returns the first matching second of a day at or after the given one.
func (c *calendar) nextInDay(from int) (int, bool) {
	hour, minute, second := from/3600, from/60%60, from%60
	if c.hours.has(hour) {
		if s := c.seconds.from(second); s < 60 && c.minutes.has(minute) {
			return hour*3600 + minute*60 + s, true
		}
		if m := c.minutes.from(minute + 1); m < 60 {
			return hour*3600 + m*60 + c.seconds.from(0), true
		}
	}
	hour = c.hours.from(hour + 1)
	return hour*3600 + c.minutes.from(0)*60 + c.seconds.from(0), hour < 24
}

// count returns the number of matches in [from, to).
func (c *calendar) count(from, to int64) int64 {
	var count int64
	for from < to {
		m, _, _ := locate(from)
		end := min(to, m.midnight(m.length+1))
		days := c.daysIn(m)
		count += int64(c.countInMonth(days, int(end-m.start)) - c.countInMonth(days, int(from-m.start)))
		from = end
	}
	return count
}

// countInMonth counts the matches in the first elapsed seconds of a month.
func (c *calendar) countInMonth(days set, elapsed int) int {
	digits := [...]struct {
		matches set
		value   int
	}{
		{days, elapsed/secondsPerDay + 1},
		{c.hours, elapsed / 3600 % 24},
		{c.minutes, elapsed / 60 % 60},
		{c.seconds, elapsed % 60},
	}
	count, matchesSoFar := 0, true
	for _, digit := range digits {
		count *= digit.matches.size()
		if matchesSoFar {
			count += digit.matches.below(digit.value).size()
			matchesSoFar = digit.matches.has(digit.value)
		}
	}
	return count
}

func (c *calendar) daysIn(m month) set {
	if !c.months.has(int(m.number)) || !c.years.has(m.year) {
		return 0
	}
	return c.days.in(m)
}

// everMatches reports whether any date matches. The range of the year field
// holds every shape of year many times over.
func (c *calendar) everMatches() bool {
	for m, _, _ := locate(0); m.year <= lastYear; m, _, _ = locate(m.midnight(m.length + 1)) {
		if c.daysIn(m) != 0 {
			return true
		}
	}
	return false
}

// month is one month of one year.
type month struct {
	year         int
	number       time.Month
	length       int
	firstWeekday int   // of the 1st; Sunday is 0
	start        int64 // wall time
}

// locate splits a wall time into its month, day of month and second of day.
func locate(wall int64) (m month, day, second int) {
	m.year, m.number, day = time.Unix(wall, 0).UTC().Date()
	midnight := floorDiv(wall, secondsPerDay) * secondsPerDay
	m.start = midnight - int64(day-1)*secondsPerDay
	m.firstWeekday = int(time.Unix(m.start, 0).UTC().Weekday())
	m.length = [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[m.number-1]
	if m.number == time.February && m.year%4 == 0 && (m.year%100 != 0 || m.year%400 == 0) {
		m.length++
	}
	return m, day, int(wall - midnight)
}

func (m month) midnight(day int) int64 { return m.start + int64(day-1)*secondsPerDay }
