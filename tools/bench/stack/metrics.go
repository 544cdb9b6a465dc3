package stack

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Fetch returns the body of a successful GET.
func Fetch(ctx context.Context, addr, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, http.NoBody)
	if err != nil {
		return nil, err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, answer.Status)
	}
	return io.ReadAll(answer.Body)
}

// JanitorMetric returns a counter or gauge of the janitor, summed over its labels. A missing one is an error.
func (s *System) JanitorMetric(ctx context.Context, name string) (sum float64, err error) {
	text, err := Fetch(ctx, s.JanitorOps, "/metrics")
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err == nil && families[name] == nil {
		err = fmt.Errorf("the janitor has no metric %s", name)
	}
	for _, m := range families[name].GetMetric() {
		sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
	}
	return sum, err
}

// AwaitJanitor waits until the janitor has read the log to its end, so that its work for one sample
// does not fall into the next. A system without Sojourn has nothing to wait for.
func (s *System) AwaitJanitor(ctx context.Context) error {
	if s.JanitorOps == "" {
		return nil
	}
	since := float64(time.Now().UnixMilli()) / 1000
	return Await(ctx, "the janitor to catch up", func() (bool, error) {
		time.Sleep(200 * time.Millisecond) // Each scrape costs the janitor CPU, which the sample counts.
		lastRun, err := s.JanitorMetric(ctx, "sojourn_janitor_last_run_timestamp_seconds")
		if err != nil || lastRun <= since {
			return false, err
		}
		lag, err := s.JanitorMetric(ctx, "sojourn_janitor_lag_events")
		return lag == 0, err
	})
}
