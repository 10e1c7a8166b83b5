package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

const (
	// metadataFormat is the offset's metadata: the format's version, and the generation that the position counts in.
	metadataFormat = "tidemark 1 %d"
	// explicitTxn is the last version of TxnOffsetCommit and EndTxn that means the same under either
	// transaction protocol (KIP-890): it follows AddOffsetsToTxn, and leaves the epoch as it is.
	explicitTxn = 4

	groupCoordinator, txnCoordinator = 0, 1
)

// positionStore keeps an output's position as a group's offset for partition 0 of its topic.
// franz-go commits offsets in a transaction only for a group that it has joined, so these requests are ours.
type positionStore struct {
	client     *kgo.Client
	name       string // of both the group and the transactional id
	topic      string
	generation value.Time
}

type producerID struct {
	id    int64
	epoch int16
}

func (p *positionStore) producer(ctx context.Context) (producerID, error) {
	id, epoch, err := p.client.ProducerID(ctx)
	return producerID{id, epoch}, err
}

// read gives the committed position of this generation, waiting for a transaction that is still ending.
func (p *positionStore) read(ctx context.Context) (uint64, error) {
	var stored kmsg.OffsetFetchResponseTopicPartition
	err := whileBusy(ctx, func() error {
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group, request.RequireStable = p.name, true
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: []int32{0}}}
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		stored = kmsg.OffsetFetchResponseTopicPartition{Offset: -1}
		if len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1 {
			stored = response.Topics[0].Partitions[0]
		}
		return kerr.ErrorForCode(cmp.Or(response.ErrorCode, stored.ErrorCode))
	})
	if errors.Is(err, kerr.GroupIDNotFound) || err == nil && stored.Offset < 0 {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var generation value.Time
	if _, err := fmt.Sscanf(*cmp.Or(stored.Metadata, new("")), metadataFormat, &generation); err != nil {
		return 0, retry.Permanent(fmt.Errorf("consumer group %q holds an offset that this release did not write; delete that group", p.name))
	}
	if generation != p.generation { // from before a reset
		return 0, nil
	}
	return uint64(stored.Offset), nil
}

// store adds the position to the producer's transaction, which it begins if need be.
func (p *positionStore) store(ctx context.Context, by producerID, position uint64) error {
	err := whileBusy(ctx, func() error {
		request := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.name, ProducerID: by.id, ProducerEpoch: by.epoch, Group: p.name}
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return err
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset, offset.Metadata = int64(position), new(fmt.Sprintf(metadataFormat, p.generation))
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group, request.ProducerID, request.ProducerEpoch = p.name, p.name, by.id, by.epoch
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	return p.tell(ctx, groupCoordinator, request, func(response kmsg.Response) int16 {
		if topics := response.(*kmsg.TxnOffsetCommitResponse).Topics; len(topics) == 1 && len(topics[0].Partitions) == 1 {
			return topics[0].Partitions[0].ErrorCode
		}
		return kerr.UnknownServerError.Code
	})
}

// renew stores the position again, in a transaction with no rows: a plain commit would let a stale owner move it back.
func (p *positionStore) renew(ctx context.Context, position uint64) error {
	by, err := p.producer(ctx)
	if err != nil {
		return err
	}
	if err := p.store(ctx, by, position); err != nil {
		return err
	}
	request := &kmsg.EndTxnRequest{TransactionalID: p.name, ProducerID: by.id, ProducerEpoch: by.epoch, Commit: true}
	return p.tell(ctx, txnCoordinator, request, func(response kmsg.Response) int16 { return response.(*kmsg.EndTxnResponse).ErrorCode })
}

// tell sends a request to one of the name's two coordinators.
func (p *positionStore) tell(ctx context.Context, coordinator int8, request kmsg.Request, codeOf func(kmsg.Response) int16) error {
	return whileBusy(ctx, func() error {
		found, err := (&kmsg.FindCoordinatorRequest{CoordinatorKey: p.name, CoordinatorType: coordinator}).RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
			return err
		}
		response, err := p.client.Broker(int(found.NodeID)).Request(ctx, kafkaconn.UpTo(explicitTxn, request))
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(codeOf(response))
	})
}

// whileBusy repeats a request that the broker has refused for the moment.
func whileBusy(ctx context.Context, request func() error) error {
	for n := 0; ; n++ {
		err := request()
		if !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) || retry.Sleep(ctx, retry.Backoff(n)) != nil {
			return err
		}
	}
}
