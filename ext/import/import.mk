# The OTLP protobuf decoder's tables.
OTLP_GENERATED = $(BUILD)/generated/otlp.pb-c
GENERATED_HEADERS += $(OTLP_GENERATED).h
LIBRARY_SOURCES += $(OTLP_GENERATED).c

$(OTLP_GENERATED).c $(OTLP_GENERATED).h &: ext/import/otlp.proto | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@protoc-c -Iext/import --c_out=$(@D) $<

%/otlp.pb-c.o: WARNINGS += -Wno-missing-braces
