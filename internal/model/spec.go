package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Option describes one kind of job option. options.go has one for each.
type Option[T any] struct {
	// Kind is its name in a stored spec, and in messages about it.
	Kind     string
	field    func(*Options) *T
	fallback T
	// clean, if set, tidies a value as a user gave it, before it is stored.
	clean func(T) (T, error)
	// check, if set, judges the value in effect, each time that a spec is read.
	check func(T) error
	// requires is the feature that a leader needs for the values that usesFeature accepts.
	requires    Feature
	usesFeature func(T) bool
}

// option is an Option of any type.
type option interface {
	kind() string
	// read sets the field to the last of the specs' values, or to the default, and checks it.
	read(o *Options, specs []Spec) error
	// spell returns the field's value for people to read.
	spell(o *Options) string
}

// allOptions lists the descriptions in the order of their declaration. It does not change after initialization.
var allOptions []option

func describe[T any](o Option[T]) *Option[T] {
	allOptions = append(allOptions, &o)
	return &o
}

func (o *Option[T]) kind() string { return o.Kind }

func (o *Option[T]) spell(from *Options) string { return fmt.Sprint(*o.field(from)) }

func (o *Option[T]) read(into *Options, specs []Spec) error {
	field := o.field(into)
	*field = o.fallback
	for _, spec := range specs {
		if stored := spec.value(o.Kind); stored != nil {
			var value T
			if err := json.Unmarshal(stored, &value); err != nil {
				return o.fault(err)
			}
			*field = value
		}
	}
	if o.check == nil {
		return nil
	}
	return o.fault(o.check(*field))
}

// Set puts a value in a spec, in place of any earlier one. [Spec.Encode] reports a bad value.
func (o *Option[T]) Set(s *Spec, value T) {
	set := setting{kind: o.Kind}
	var err error
	if o.clean != nil {
		value, err = o.clean(value)
	}
	if err == nil {
		set.value, err = json.Marshal(value)
	}
	if set.fault = o.fault(err); err == nil && o.requires != "" && o.usesFeature(value) {
		set.requires = o.requires
	}
	s.put(set)
}

func (o *Option[T]) fault(err error) error {
	if err == nil {
		return nil
	}
	return &OptionError{Kind: o.Kind, Err: err}
}

// OptionError is a fault in one option. The root package documents it.
type OptionError struct {
	Kind string
	Err  error
}

func (e *OptionError) Error() string { return e.Err.Error() }
func (e *OptionError) Unwrap() error { return e.Err }

// Is makes every OptionError match ErrInvalid.
func (e *OptionError) Is(target error) bool { return target == ErrInvalid }

// Spec holds the options that one declaration or override sets. It is stored as a JSON object.
// The zero Spec sets none.
type Spec struct {
	// AppZone is the zone of a cron spec that names none.
	AppZone string
	// settings has one for each kind of option that is set, those of newer releases included.
	settings []setting
	requires []Feature
}

// setting is one option's value as JSON, with what Set found out about it.
type setting struct {
	kind     string
	value    json.RawMessage
	fault    error
	requires Feature
}

// value returns nil for an option that is not set.
func (s Spec) value(kind string) json.RawMessage {
	for i := range s.settings {
		if s.settings[i].kind == kind {
			return s.settings[i].value
		}
	}
	return nil
}

func (s *Spec) put(set setting) {
	s.settings = append(slices.DeleteFunc(s.settings, func(old setting) bool { return old.kind == set.kind }), set)
}

// kinds returns the names of the options that are set, sorted.
func (s Spec) kinds() (kinds []string) {
	for _, set := range s.settings {
		kinds = append(kinds, set.kind)
	}
	slices.Sort(kinds)
	return kinds
}

// header is the value of "appZone" in a spec that requires features. Other specs have a string there.
//
// The first release ignores options that it does not know, so it would run a job without its limit or
// its steps. But it holds a job whose spec it cannot decode, whatever the override says, and it cannot decode this.
type header struct {
	Zone     string    `json:"zone"`
	Requires []Feature `json:"requires"`
}

const headerKey = "appZone"

// parseSpec reads what Encode wrote. The empty string sets no options.
func parseSpec(encoded string) (s Spec, err error) {
	if encoded == "" {
		return s, nil
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(encoded), &values); err != nil {
		return Spec{}, err
	}
	stored, ok := values[headerKey]
	delete(values, headerKey)
	for kind, value := range values {
		s.settings = append(s.settings, setting{kind: kind, value: value})
	}
	switch {
	case bytes.HasPrefix(stored, []byte("{")):
		var h header
		err = json.Unmarshal(stored, &h)
		s.AppZone, s.requires = h.Zone, h.Requires
	case ok:
		err = json.Unmarshal(stored, &s.AppZone)
	}
	return s, err
}

// Encode returns the stored form of s, or every fault that Set found.
// For the options of the first release it gives the same bytes as that release did.
func (s Spec) Encode() (string, error) {
	var faults []error
	requires := slices.Clone(s.requires)
	for _, set := range s.settings {
		if set.fault != nil {
			faults = append(faults, set.fault)
		}
		if set.requires != "" {
			requires = append(requires, set.requires)
		}
	}
	if err := errors.Join(faults...); err != nil {
		return "", err
	}
	const usualSize = 128
	encoded := append(make([]byte, 0, usualSize), '{')
	add := func(quotedKey string, value []byte) {
		if len(encoded) > 1 {
			encoded = append(encoded, ',')
		}
		encoded = append(append(append(encoded, quotedKey...), ':'), value...)
	}
	if slices.Sort(requires); len(requires) > 0 {
		value, _ := json.Marshal(header{s.AppZone, slices.Compact(requires)}) // strings always encode, as they do below
		add(`"`+headerKey+`"`, value)
	} else if s.AppZone != "" {
		value, _ := json.Marshal(s.AppZone)
		add(`"`+headerKey+`"`, value)
	}
	written := 0
	for _, o := range allOptions {
		if written == len(s.settings) {
			break
		}
		if value := s.value(o.kind()); value != nil {
			add(`"`+o.kind()+`"`, value)
			written++
		}
	}
	if written < len(s.settings) {
		for _, kind := range s.unknownKinds() {
			quoted, _ := json.Marshal(kind)
			add(string(quoted), s.value(kind))
		}
	}
	return string(append(encoded, '}')), nil
}

// unknownKinds returns the options that only a newer release knows, sorted.
func (s Spec) unknownKinds() []string {
	return slices.DeleteFunc(s.kinds(), func(kind string) bool {
		return slices.ContainsFunc(allOptions, func(o option) bool { return o.kind() == kind })
	})
}

// InZone returns an encoded Spec with its AppZone set.
func InZone(encoded, zone string) string {
	if zone == "" && !strings.Contains(encoded, headerKey) {
		return encoded
	}
	s, err := parseSpec(encoded)
	if err != nil || s.AppZone == zone {
		return encoded
	}
	s.AppZone = zone
	encoded, _ = s.Encode() // only Set makes faults
	return encoded
}

// KeepUnknown returns a new override with those options of the old one that only a newer release knows.
// Whoever wrote the new one could not have named them, so leaving them out was no decision.
func KeepUnknown(override, old string) string {
	s, err := parseSpec(override)
	was, oldErr := parseSpec(old)
	unknown := was.unknownKinds()
	if override == "" || err != nil || oldErr != nil || len(unknown) == 0 {
		return override
	}
	for _, kind := range unknown {
		s.put(setting{kind: kind, value: was.value(kind)})
	}
	s.requires = append(s.requires, slices.DeleteFunc(was.requires, func(f Feature) bool { return slices.Contains(Features(), f) })...)
	override, _ = s.Encode() // only Set makes faults
	return override
}
