package admin

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/spec"
)

// parse sets a single value from its text.
func (t target) parse(text string) error {
	value := allocate(t.value)
	isWholeNumber := value.CanInt() || value.CanUint()

	var parsed any
	var err error
	switch {
	case value.Type() == reflect.TypeFor[spec.Duration]():
		parsed, err = parseDuration(text)
	case value.Type() == reflect.TypeFor[spec.Increase]():
		parsed, err = spec.ParseIncrease(text)
	case value.Kind() == reflect.String:
		parsed, err = parseText(text, t.choices)
	case value.Kind() == reflect.Bool:
		parsed, err = parseBool(text)
	case value.Kind() == reflect.Float64:
		parsed, err = spec.ParseRate(text)
	case value.Kind() == reflect.Int && !t.isElement:
		parsed, err = parseCount(text)
	case isWholeNumber:
		parsed, err = parseWholeNumber(text, value)
	default:
		err = fmt.Errorf("the server cannot read a %s", value.Type())
	}
	if err != nil {
		return err
	}

	value.Set(reflect.ValueOf(parsed).Convert(value.Type()))
	return nil
}

func parseDuration(text string) (spec.Duration, error) {
	var duration spec.Duration
	err := duration.UnmarshalText([]byte(text))
	if err != nil || time.Duration(duration) > api.MaxDuration {
		return 0, fmt.Errorf("%.100q is not a duration of at most %.0fh; write it with a unit, like 30s or 2m", text, api.MaxDuration.Hours())
	}
	return duration, nil
}

// parseText checks the text against the choices, if there are any. They are in lower case, between commas.
func parseText(text, choices string) (string, error) {
	if choices == "" {
		return validText(text), nil
	}

	text = strings.ToLower(text)
	valid := strings.Split(choices, ",")
	if !slices.Contains(valid, text) {
		return "", fmt.Errorf("%.100q is unknown; valid: %s", text, strings.Join(valid, ", "))
	}
	return text, nil
}

func validText(text string) string {
	return strings.ToValidUTF8(text, "\ufffd")
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(text, "true")) // A bare ?dry_run means yes.
	if err != nil {
		return false, fmt.Errorf("%.100q is not true or false", text)
	}
	return value, nil
}

// parseCount reads an int field. It refuses 0, which in such a field means "not given".
func parseCount(text string) (int, error) {
	count, _ := strconv.Atoi(text) // Text that is no number gives 0, and a number that is too large gives the largest int.
	if count < 1 {
		return 0, fmt.Errorf("%.100q is not a whole number above 0", text)
	}
	return count, nil
}

// parseWholeNumber reads a number that must fit the value's type. Steps and weights may be written with a percent sign.
func parseWholeNumber(text string, value reflect.Value) (any, error) {
	digits := strings.TrimSuffix(text, "%")

	var number any
	var err error
	if value.CanUint() {
		number, err = strconv.ParseUint(digits, 10, value.Type().Bits())
	} else {
		number, err = strconv.ParseInt(digits, 10, value.Type().Bits())
	}
	if err != nil {
		return nil, fmt.Errorf("%.100q is not a whole number", text)
	}
	return number, nil
}
