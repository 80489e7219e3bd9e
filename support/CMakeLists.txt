streamproof_layer(support LINKS utf8proc::utf8proc)
