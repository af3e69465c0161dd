package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	prometheus "github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"example.com/controlplane/internal/rollout"
	"example.com/controlplane/internal/spec"
)

// ErrBadQuery means that a query could never give a value.
var ErrBadQuery = errors.New("the query is not valid")

// TryQuery asks Prometheus once, and returns an error if it gives no answer or refuses the query. An answer with no data is fine.
func TryQuery(ctx context.Context, check spec.GuardCheck) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	_, err := askPrometheus(ctx, check)
	if err == nil || errors.Is(err, ErrBadQuery) {
		return err
	}
	return errors.New(describe(err))
}

func askPrometheus(ctx context.Context, check spec.GuardCheck) (rollout.CheckResult, error) {
	server, err := prometheus.NewClient(prometheus.Config{Address: check.Prometheus, Client: client})
	if err != nil {
		return rollout.CheckResult{}, err
	}

	// With no time, Prometheus goes by its own clock.
	reply, warnings, _, err := prometheusv1.NewAPI(server).Query(ctx, check.Query, time.Time{})
	if refusal, ok := errors.AsType[*prometheusv1.Error](err); ok && refusal.Type == prometheusv1.ErrBadData {
		return rollout.CheckResult{}, fmt.Errorf("%w; Prometheus says: %s", ErrBadQuery, shorten(refusal.Msg))
	}
	if err != nil {
		return rollout.CheckResult{}, err
	}

	values, err := valuesOf(reply)
	if err != nil {
		return rollout.CheckResult{}, err
	}
	result := judge(check, values)
	if result.Outcome == rollout.CheckPassed && len(warnings) > 0 {
		result.Outcome = rollout.CheckUnknown // The data may be partial.
		result.Detail = "Prometheus warns: " + shorten(warnings[0])
	}
	return result, nil
}

func valuesOf(reply model.Value) ([]float64, error) {
	switch reply := reply.(type) {
	case nil:
		return nil, nil
	case *model.Scalar:
		return []float64{float64(reply.Value)}, nil
	case model.Vector:
		values := make([]float64, len(reply))
		for i, sample := range reply {
			if sample.Histogram != nil {
				return nil, fmt.Errorf("%w: it gives a histogram, and must give numbers", ErrBadQuery)
			}
			values[i] = float64(sample.Value)
		}
		return values, nil
	}
	return nil, fmt.Errorf("%w: it gives a %s, and must give one number for each series", ErrBadQuery, reply.Type())
}

// judge passes a query only if each of its series has a number within the limits.
func judge(check spec.GuardCheck, values []float64) rollout.CheckResult {
	numbers := slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	if len(values) == 0 {
		return unknown("the query gives no data")
	}
	if len(numbers) == 0 {
		return unknown("the query gives NaN")
	}

	lowest, highest := slices.Min(numbers), slices.Max(numbers)
	switch {
	case check.Max != nil && highest > float64(*check.Max):
		return valued(rollout.CheckFailed, highest, fmt.Sprintf(", over its max of %g", *check.Max))
	case check.Min != nil && lowest < float64(*check.Min):
		return valued(rollout.CheckFailed, lowest, fmt.Sprintf(", under its min of %g", *check.Min))
	case len(numbers) < len(values):
		return unknown("the query gives NaN for %d of its %d series", len(values)-len(numbers), len(values))
	case check.Max != nil:
		return valued(rollout.CheckPassed, highest, "")
	}
	return valued(rollout.CheckPassed, lowest, "")
}

func valued(outcome rollout.Outcome, value float64, comparison string) rollout.CheckResult {
	result := rollout.CheckResult{Outcome: outcome, Detail: fmt.Sprintf("its value is %.4g%s", value, comparison)}
	if !math.IsInf(value, 0) { // JSON has no infinity.
		result.Value = &value
	}
	return result
}
