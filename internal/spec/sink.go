package spec

// TooLargeStat is no stat of Envoy's. The server puts it in the place of a message of metrics that was refused for its size.
const TooLargeStat = "controlplane.message_too_large"
