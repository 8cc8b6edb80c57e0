package schedule

import "time"

const (
	// maxClockChange exceeds any jump of a wall clock. Crossing the date line
	// moves it a whole day.
	maxClockChange = 2 * secondsPerDay

	// forever ends a zone's last span, and leaves room to add an offset.
	forever = 1 << 62
)

// span is a stretch of Unix seconds, [start, end), with one offset from UTC.
// It fires the matching wall times in [firstWall, end+offset), none earlier
// than start.
//
// The whole clock-change rule is the choice of firstWall. With a wildcard hour
// it is what the clock shows at start. With a fixed hour it is the first wall
// time that the clock has never reached: behind the clock after a gap, so the
// skipped times fire at once, and ahead of it in a repeat, so none fires twice.
type span struct {
	start, end int64
	offset     int64
	firstWall  int64
}

// spanFrom returns the span that begins at the given second.
func (c *Cron) spanFrom(start int64) span {
	if !c.fixedHour {
		return zoneSpan(c.zone, start)
	}
	s := zoneSpan(c.zone, start-maxClockChange)
	for s.end <= start {
		s = c.spanAfter(s)
	}
	if s.start < start {
		s.start, s.firstWall = start, max(s.firstWall, start+s.offset)
	}
	return s
}

func (c *Cron) spanAfter(previous span) span {
	if previous.end == forever {
		return span{start: forever, end: forever}
	}
	s := zoneSpan(c.zone, previous.end)
	if c.fixedHour {
		s.firstWall = max(previous.firstWall, previous.end+previous.offset)
	}
	return s
}

func zoneSpan(zone *time.Location, start int64) span {
	t := time.Unix(start, 0).In(zone)
	_, offset := t.Zone()
	s := span{start: start, end: forever, offset: int64(offset), firstWall: start + int64(offset)}
	if _, end := t.ZoneBounds(); !end.IsZero() && start < endOfTime {
		s.end = end.Unix()
	}
	// Past a zone's listed changes, ZoneBounds ends every year after 365 days,
	// so on the last day of a leap year the end has already gone by.
	if s.end <= start {
		s.end = (floorDiv(start, secondsPerDay) + 1) * secondsPerDay
	}
	return s
}
