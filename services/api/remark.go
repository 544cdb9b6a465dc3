package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Remarked is the input that says which person asked for a change, and why. huma reads only exported embedded types.
type Remarked struct {
	Operator string `query:"operator" doc:"The person who asked for this, in up to 255 characters. The events repeat it. Sojourn does not check it."`
	Note     string `query:"note" doc:"Why, in up to 1,024 characters. The events repeat it."`

	remark session.Remark
}

// Resolve has huma refuse a bad remark before any handler runs.
func (in *Remarked) Resolve(huma.Context) []error {
	var err error
	if in.remark, err = session.NewRemark(in.Operator, in.Note); err != nil {
		return []error{&huma.ErrorDetail{Location: "query", Message: err.Error()}}
	}
	return nil
}

// caller returns the operation's caller, with the remark.
func (in *Remarked) caller(ctx context.Context) session.Caller {
	caller := callerOf(ctx)
	caller.Remark = in.remark
	return caller
}
