package redis

import (
	"context"
	"strconv"
	"time"

	"tidemark/internal/redisconn"
)

// PrefixLease is how long a job's hold on a prefix lasts unless it is renewed. After that it only names the job.
const PrefixLease = 8 * time.Second

// Prefix records which job writes whole documents under one prefix, since two would overwrite each other.
type Prefix struct {
	conn *redisconn.Conn
	keys []string
}

// PrefixOf gives the record of an output's prefix, or nil if its keys can be shared.
func PrefixOf(conn *redisconn.Conn, output *Options) *Prefix {
	if output == nil || output.Merge || !output.HoldsDocuments() {
		return nil
	}
	return &Prefix{conn, []string{redisconn.Namespace + "~owner:" + strconv.Itoa(len(output.ID)) + ":" + output.Prefix}}
}

// PrefixOwner is the job that had a prefix when Hold was called.
type PrefixOwner struct {
	Job       string // "" if none had
	RenewedAt string // changes for as long as that job runs
	Kept      bool   // its hold still lasts
}

var holdPrefix = redisconn.NewScript(`
local found = redis.call('HMGET', KEYS[1], 'job', 'renewed_at')
local job, renewed, now = found[1] or '', found[2] or '0', redis.call('TIME')[1]
if job ~= '' and job ~= ARGV[1] and tonumber(now) - tonumber(renewed) < tonumber(ARGV[2]) then return {job, renewed, 'kept'} end
redis.call('HSET', KEYS[1], 'job', ARGV[1], 'renewed_at', now)
return {job, renewed, ''}`, redisconn.EvenWhenFull, redisconn.Expendable)

// Hold takes or renews the prefix for a job, unless another's hold still lasts.
func (p *Prefix) Hold(ctx context.Context, jobName string) (PrefixOwner, error) {
	reply, err := p.conn.Eval(ctx, holdPrefix, p.keys, jobName, strconv.Itoa(int(PrefixLease.Seconds()))).StringSlice()
	if err != nil {
		return PrefixOwner{}, err
	}
	return PrefixOwner{Job: reply[0], RenewedAt: reply[1], Kept: reply[2] != ""}, nil
}

// Owner gives the job that last had the prefix, or "".
func (p *Prefix) Owner(ctx context.Context) (string, error) {
	record, err := p.conn.Client.HGetAll(ctx, p.keys[0]).Result()
	return record["job"], redisconn.Classify(err)
}

var releasePrefix = redisconn.NewScript(`
if redis.call('HGET', KEYS[1], 'job') == ARGV[1] then redis.call('DEL', KEYS[1]) end
return 1`, redisconn.EvenWhenFull)

// Release forgets that a job has the prefix, if it does.
func (p *Prefix) Release(ctx context.Context, jobName string) error {
	return p.conn.Eval(ctx, releasePrefix, p.keys, jobName).Err()
}
