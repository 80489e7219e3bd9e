streamproof_layer(api USES checker traces replay)
