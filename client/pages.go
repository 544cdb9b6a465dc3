package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

type page struct {
	Sessions   []Session `json:"sessions"`
	Events     []Event   `json:"events"`
	Locks      []Lock    `json:"locks"`
	NextCursor string    `json:"nextCursor"`
}

// paged fetches each page only when the loop reaches it.
func paged[T any](ctx context.Context, c *Client, segments []string, items func(page) []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r := request{method: http.MethodGet, path: segments}
		for {
			current, err := fetch[page](ctx, c, r)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items(current) {
				if !yield(item, nil) {
					return
				}
			}
			if current.NextCursor == "" {
				return
			}
			r.query = url.Values{"cursor": {current.NextCursor}}
		}
	}
}
