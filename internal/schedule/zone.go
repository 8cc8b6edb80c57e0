package schedule

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // any leader schedules any job, even in an image without zone files
)

const maxZoneBytes = 64

// Zones remembers loaded zones, so that many jobs share one copy of each. It
// holds at most one entry per zone that exists. The zero value is ready, and
// safe for concurrent use.
type Zones struct {
	mu     sync.Mutex
	loaded map[string]*time.Location
}

// Load is LoadZone, reading each zone only once.
func (z *Zones) Load(name string) (*time.Location, error) {
	key := strings.ToLower(strings.TrimSpace(name))
	z.mu.Lock()
	zone := z.loaded[key]
	z.mu.Unlock()
	if zone != nil {
		return zone, nil
	}

	zone, err := LoadZone(name)
	if err != nil {
		return nil, err
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.loaded == nil {
		z.loaded = make(map[string]*time.Location)
	}
	z.loaded[key] = zone
	return zone, nil
}

// LoadZone loads an IANA zone, named in any letter case. The result's String
// is the official spelling. Names whose meaning depends on the host or on the
// reader are refused.
func LoadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return nil, errors.New("the zone is empty: use an IANA name such as Asia/Shanghai, or UTC")
	}
	if len(name) > maxZoneBytes {
		return nil, fmt.Errorf("the zone is %d bytes long: use an IANA name such as Asia/Shanghai", len(name))
	}
	if err := checkCharacters(name); err != nil {
		return nil, fmt.Errorf("zone %q: %w", name, err)
	}
	lower := strings.ToLower(name)
	if dependsOnHost(lower) {
		return nil, fmt.Errorf("zone %q depends on the host, and replicas must agree: use an IANA name such as Asia/Shanghai", name)
	}
	if places := placesAbbreviated(lower); places != "" {
		return nil, fmt.Errorf("zone %q is an ambiguous abbreviation: name the place, such as %s", name, places)
	}
	if fs.ValidPath(name) {
		// The name as typed serves a future zone with an irregular spelling.
		for _, spelling := range []string{officialSpelling(lower), name} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				return zone, nil
			}
		}
	}
	if fixed := offsetZone(lower); fixed != "" {
		return nil, fmt.Errorf("zone %q is an offset: name the place, such as Asia/Shanghai, or write %s (IANA reverses the sign)", name, fixed)
	}
	return nil, fmt.Errorf("unknown zone %q: use an IANA name such as Asia/Shanghai or America/New_York", name)
}

func dependsOnHost(lower string) bool {
	switch first, _, _ := strings.Cut(lower, "/"); first {
	case "local", "localtime", "posixrules", "posix", "right":
		return true
	}
	return false
}

// placesAbbreviated includes EST and MST, which IANA knows, but as zones
// without the summer time that most who write them expect.
func placesAbbreviated(lower string) string {
	switch lower {
	case "cst", "cdt":
		return "Asia/Shanghai or America/Chicago"
	case "est", "edt":
		return "America/New_York or America/Panama"
	case "mst", "mdt":
		return "America/Denver or America/Phoenix"
	case "pst", "pdt":
		return "America/Los_Angeles or Asia/Manila"
	case "ist":
		return "Asia/Kolkata, Asia/Jerusalem or Europe/Dublin"
	case "bst":
		return "Europe/London or Asia/Dhaka"
	}
	return ""
}

// offsetZone returns the IANA name for the likes of GMT+8 and +08:00, or "".
func offsetZone(lower string) string {
	offset := strings.TrimPrefix(strings.TrimPrefix(lower, "utc"), "gmt")
	hours, err := strconv.Atoi(strings.TrimSuffix(offset, ":00"))
	if err != nil || hours < -12 || hours > 14 {
		return ""
	}
	return fmt.Sprintf("Etc/GMT%+d", -hours)
}

// officialSpelling restores the capitals of a lower-case zone name.
func officialSpelling(lower string) string {
	var name strings.Builder
	for lower != "" {
		end := strings.IndexAny(lower, "/_-+")
		if end < 0 {
			return name.String() + spellWord(lower)
		}
		name.WriteString(spellWord(lower[:end]))
		name.WriteByte(lower[end])
		lower = lower[end+1:]
	}
	return name.String()
}

func spellWord(word string) string {
	const irregular = "au es of ACT CET CHAT CST6CDT EET EST5EDT GB GMT GMT0 HST IN LHI MET MST7MDT NSW NZ " +
		"PRC PST8PDT ROC ROK SU UCT US UTC WET " +
		"BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo"
	for spelling := range strings.FieldsSeq(irregular) {
		if strings.EqualFold(spelling, word) {
			return spelling
		}
	}
	if word == "" {
		return ""
	}
	return strings.ToUpper(word[:1]) + word[1:]
}
