package controlplane

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Metric returns the value of a series, written as in name{label="value"}, or -1 if there is none.
func (c *Controller) Metric(ctx context.Context, series string) (float64, error) {
	page, err := c.metricsPage(ctx)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(page) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return -1, nil
}

// MetricTotals returns each metric by name, summed over its labels.
func (c *Controller) MetricTotals(ctx context.Context) (map[string]float64, error) {
	page, err := c.metricsPage(ctx)
	if err != nil {
		return nil, err
	}
	totals := map[string]float64{}
	for line := range strings.Lines(page) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] == "#" {
			continue
		}
		value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(fields[0], "{")
		totals[name] += value
	}
	return totals, nil
}

func (c *Controller) metricsPage(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.MetricsAddr+"/metrics", nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
