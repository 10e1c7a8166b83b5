package record

// InputPartition is one partition of one input. Input indexes the plan's inputs.
type InputPartition struct {
	Input     int
	Topic     int32 // 0, unless the input has several topics; see TopicNumbers
	Partition int32
}

// What InputPartition.Code has room for.
const (
	MaxInputs = 256
	// MaxTopics counts those of all the inputs that have several, and MaxTopicPartitions holds for each of them.
	MaxTopics          = 4096
	MaxTopicPartitions = 2048

	severalTopics = 1 << 31
)

// Code packs the partition so that codes sort by partition, then topic, then input. Inputs of one topic come first.
func (p InputPartition) Code() uint32 {
	if p.Topic != 0 {
		return severalTopics | (uint32(p.Partition)*MaxTopics+uint32(p.Topic-1))*MaxInputs + uint32(p.Input)
	}
	return uint32(p.Partition)*MaxInputs + uint32(p.Input)
}

// InputPartitionOf is the inverse of InputPartition.Code.
func InputPartitionOf(code uint32) InputPartition {
	p := InputPartition{Input: int(code % MaxInputs), Partition: int32(code &^ severalTopics / MaxInputs)}
	if code&severalTopics != 0 {
		p.Topic, p.Partition = p.Partition%MaxTopics+1, p.Partition/MaxTopics
	}
	return p
}
