streamproof_layer(support)
