package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/shelf"
	"flotilla/frontend/cluster"
	"flotilla/frontend/grpcerr"
)

func (s *service) BeginRestore(ctx context.Context, request *pb.BeginRestoreRequest) (*pb.BeginRestoreResponse, error) {
	source, err := s.sourceOf(ctx, request.Plan)
	if err != nil {
		return nil, grpcerr.From(err)
	}
	var ids shelf.IDs
	err = s.cluster.ChangeSchema(ctx, func(latest *schema.Catalog) (next *schema.Catalog, err error) {
		if next, ids, err = shelf.Stage(latest, source, time.Now()); err != nil {
			return nil, err
		}
		// A trial, so that what would stop the restore does so before the rows are sent.
		if _, err := shelf.Revive(next, source, ids, s.env(ctx, request.Plan.GetPlacement())); err != nil {
			return nil, err
		}
		return next, nil
	})
	response := &pb.BeginRestoreResponse{TableIds: map[uint32]uint32{}}
	for saved, hidden := range ids {
		response.TableIds[uint32(saved)] = uint32(hidden)
	}
	return response, grpcerr.From(err)
}

func (s *service) FinishRestore(ctx context.Context, request *pb.FinishRestoreRequest) (*pb.FinishRestoreResponse, error) {
	source, err := s.sourceOf(ctx, request.Plan)
	if err != nil {
		return nil, grpcerr.From(err)
	}
	revival, err := s.revive(ctx, request.Plan.GetPlacement(), func(latest *schema.Catalog) (*schema.Catalog, shelf.IDs, error) {
		ids := shelf.IDs{}
		for _, table := range shelf.Stored(source) {
			hidden := latest.WritableByID(schema.TableID(request.TableIds[uint32(table.ID)]))
			if hidden == nil || hidden.String() != table.String() || hidden.UUID != table.UUID {
				return nil, nil, errTableGone
			}
			ids[table.ID] = hidden.ID
		}
		return source, ids, nil
	})
	return &pb.FinishRestoreResponse{Revival: revival}, grpcerr.From(err)
}

func (s *service) sourceOf(ctx context.Context, plan *pb.RestorePlan) (source *schema.Catalog, err error) {
	if err := s.gate.Caller(ctx).CheckSuperuser("restore"); err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil { // package schema trusts what it decodes
			err = cqlerr.Invalidf("the backup's catalog is malformed: %v", cause)
		}
	}()
	source = schema.Empty()
	if err := json.Unmarshal(plan.GetCatalog(), source); err != nil {
		return nil, cqlerr.Invalidf("the backup's catalog is malformed: %v", err)
	}
	if source, err = shelf.Select(source, plan.Names, !plan.NoRoles); err != nil {
		return nil, cqlerr.Invalidf("in the backup, %v", err)
	}
	return shelf.Rename(source, plan.Placement.GetAs())
}

func (s *service) Undrop(ctx context.Context, request *pb.UndropRequest) (*pb.UndropResponse, error) {
	if err := s.gate.Caller(ctx).CheckSuperuser("undrop"); err != nil {
		return nil, grpcerr.From(err)
	}
	revival, err := s.revive(ctx, request.Placement, func(latest *schema.Catalog) (*schema.Catalog, shelf.IDs, error) {
		source, ids, err := shelf.Recall(latest, tableIDs(request.Ids))
		if err == nil {
			source, err = shelf.Rename(source, request.Placement.GetAs())
		}
		return source, ids, err
	})
	return &pb.UndropResponse{Revival: revival}, grpcerr.From(err)
}

func (s *service) revive(ctx context.Context, placement *pb.Placement,
	find func(latest *schema.Catalog) (source *schema.Catalog, ids shelf.IDs, err error),
) (*pb.Revival, error) {
	var revival *shelf.Revival
	err := s.cluster.ChangeSchema(ctx, func(latest *schema.Catalog) (*schema.Catalog, error) {
		source, ids, err := find(latest)
		if err == nil {
			revival, err = shelf.Revive(latest, source, ids, s.env(ctx, placement))
		}
		if err != nil {
			return nil, err
		}
		return revival.Catalog, nil
	})
	if err != nil {
		return nil, err
	}
	return &pb.Revival{Tables: revival.Tables, Roles: revival.Roles, Notes: revival.Notes}, nil
}

var errHoldsRows = errors.New("the table holds rows")

// env lets an empty table be displaced unasked, as after a TRUNCATE. A write that races with that is shelved with it.
func (s *service) env(ctx context.Context, placement *pb.Placement) (env shelf.Env) {
	for _, member := range s.cluster.Members() {
		env.Datacenters = append(env.Datacenters, member.Datacenter)
	}
	env.MayDisplace = func(table *schema.Table) error {
		if placement.GetReplace() {
			return nil
		}
		err := s.cluster.Captures().Export(ctx, table, token.Ring, func(block cluster.Block) error {
			if block.Data != nil {
				return errHoldsRows
			}
			return nil
		})
		if errors.Is(err, errHoldsRows) {
			return cqlerr.New(cqlerr.AlreadyExists, "%s exists and holds rows: choose another name with --as, "+
				"or displace it with --replace, which can be undone for a day", table)
		}
		return err
	}
	return env
}

func (s *service) ListDropped(context.Context, *pb.ListDroppedRequest) (*pb.ListDroppedResponse, error) {
	response := new(pb.ListDroppedResponse)
	for _, kept := range s.cluster.Schema().Shelf() {
		response.Tables = append(response.Tables, &pb.DroppedTable{
			Id: uint32(kept.Table.ID), Keyspace: kept.Table.Keyspace, Name: kept.Table.Name,
			Reason: string(kept.Reason), Micros: kept.Micros, KeptUntilMicros: shelf.KeptUntil(kept).UnixMicro(),
		})
	}
	return response, nil
}

func (s *service) Discard(ctx context.Context, request *pb.DiscardRequest) (*pb.DiscardResponse, error) {
	err := s.gate.Caller(ctx).CheckSuperuser("discard a table's rows")
	if err == nil {
		err = s.cluster.ChangeSchema(ctx, func(latest *schema.Catalog) (*schema.Catalog, error) {
			return shelf.Discard(latest, tableIDs(request.Ids))
		})
	}
	return new(pb.DiscardResponse), grpcerr.From(err)
}

func tableIDs(numbers []uint32) []schema.TableID {
	ids := make([]schema.TableID, len(numbers))
	for i, number := range numbers {
		ids[i] = schema.TableID(number)
	}
	return ids
}
