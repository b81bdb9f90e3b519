package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"time"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/frontend/engine"
)

const (
	// Far more than anyone types. Larger statements are for drivers.
	maxQueryBytes = 1 << 20
	pageRows      = 100
	// A page of larger values would stall the browser.
	maxCellCharacters = 20_000
)

type query struct {
	Statement   string `json:"statement"`
	Keyspace    string `json:"keyspace"`
	Consistency string `json:"consistency"`
	PagingState []byte `json:"pagingState"`
}

type answer struct {
	Columns []columnView `json:"columns,omitempty"`
	// Rows holds each value as text, or nil for null.
	Rows        [][]*string `json:"rows,omitempty"`
	PagingState []byte      `json:"pagingState,omitempty"`
	// Keyspace is the one that USE chose. The page sends it with later statements.
	Keyspace string   `json:"keyspace,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Seconds  float64  `json:"seconds"`
}

func serveQuery(r *request) {
	// No form can send this type, and no script of another origin can without asking first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(r.out, "send the query with Content-Type: application/json", http.StatusUnsupportedMediaType)
		return
	}
	var q query
	err := json.NewDecoder(http.MaxBytesReader(r.out, r.Body, maxQueryBytes)).Decode(&q)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(r.out, "the console takes statements of up to 1 MiB: use cqlsh or a driver", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		r.fail(cqlerr.Invalidf("the query is not the JSON that the console sends: %v", err))
		return
	}
	if result, err := q.run(r.Context(), r.Engine.NewSessionFor(r.user, r.client)); err != nil {
		r.fail(err)
	} else {
		r.reply(result)
	}
}

func (q query) run(ctx context.Context, session *engine.Session) (*answer, error) {
	level, ok := partition.ParseConsistency(cmp.Or(q.Consistency, "QUORUM"))
	if !ok {
		return nil, cqlerr.Invalidf("%.40q is not a consistency level", q.Consistency)
	}
	var result engine.Result
	ended, began := make(chan error, 1), time.Now()
	call := &engine.Call{
		Context:     ctx,
		Consistency: level, Keyspace: q.Keyspace, PageSize: pageRows, PagingState: q.PagingState,
		Done: func(borrowed *engine.Result, err error) {
			if err == nil {
				result = *borrowed
				result.Columns, result.Rows, result.PagingState = slices.Clone(result.Columns), slices.Clone(result.Rows), slices.Clone(result.PagingState)
			}
			ended <- err
		},
	}
	session.Query(call, q.Statement)
	if err := <-ended; err != nil {
		return nil, err
	}
	a := &answer{PagingState: result.PagingState, Keyspace: result.Keyspace, Warnings: call.Warnings, Seconds: time.Since(began).Seconds()}
	for _, column := range result.Columns {
		a.Columns = append(a.Columns, columnView{Name: column.Name, Type: column.Type.String()})
	}
	page := partition.Page{Rows: result.Rows, Count: result.Count}
	for values := range page.All(len(result.Columns)) {
		row := make([]*string, len(values))
		for i, value := range values {
			if value != nil {
				row[i] = new(shorten(result.Columns[i].Type.Format(value)))
			}
		}
		a.Rows = append(a.Rows, row)
	}
	return a, nil
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxCellCharacters, text); len(short) < len(text) {
		return short + "… (cut short)"
	}
	return text
}
