package config

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/units"
	"github.com/prometheus/common/model"

	"github.com/dlx-exporter/dlx-exporter/internal/topology"
)

const (
	minDuration = 100 * time.Millisecond
	maxCount    = 1_000_000
)

// Pattern is an RE2 expression anchored at both ends. The zero Pattern matches nothing.
type Pattern struct{ re *regexp.Regexp }

// Size is a number of bytes.
type Size int64

// Threshold is a number of messages, which may be 0.
type Threshold int

// Matches reports whether the pattern matches the whole name.
func (p Pattern) Matches(name string) bool { return p.re != nil && p.re.MatchString(name) }

func everything() Pattern { return Pattern{regexp.MustCompile("")} }

// The errors below never repeat the value: a slip of indentation can make a password part of any of them.

func parsePattern(text string) (Pattern, error) {
	// Compiled bare first, so that "a)|(b" cannot escape the anchors.
	re, err := regexp.Compile(text)
	if err == nil {
		re, err = regexp.Compile("^(?s:" + text + ")$")
	}
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return Pattern{}, fmt.Errorf(`%s; write an RE2 expression in single quotes, such as 'orders\..*'`, bad.Code)
	}
	return Pattern{re}, err
}

func parseDuration(text string) (time.Duration, error) {
	d, err := model.ParseDuration(text)
	if err != nil || time.Duration(d) < minDuration {
		return 0, fmt.Errorf("must be a duration of at least %s: a whole number and a unit, such as 500ms, 15s, 2m or 7d", minDuration)
	}
	return time.Duration(d), nil
}

func parseSize(text string) (Size, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		n, err = units.ParseStrictBytes(strings.ReplaceAll(text, " ", ""))
	}
	if err != nil || n < 1 {
		return 0, errors.New("must be a size above 0, such as 512KiB or 64MiB")
	}
	return Size(n), nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > maxCount {
		return 0, fmt.Errorf("must be a whole number from 1 to %d, in plain digits", maxCount)
	}
	return n, nil
}

func parseThreshold(text string) (Threshold, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New("must be a whole number of messages, 0 or more, in plain digits")
	}
	return Threshold(n), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseRole(text string) (topology.Role, error) {
	switch role := topology.Role(text); role {
	case topology.DeadLetter, topology.Delay, topology.Ignore:
		return role, nil
	}
	return "", errors.New("must be dead_letter, delay or ignore; leave it out to keep the discovered role")
}
