streamproof_layer(report USES api LINKS nlohmann_json::nlohmann_json)
streamproof_double_batches(report)

# The page's styles and scripts, in the order in which they load, and the digests by which its
# Content-Security-Policy lets them run.
set(web palette.css shapes.css page.css
        model.js viewport.js plot.js painter.js scene.js details.js input.js main.js)
foreach(file IN LISTS web)
  file(SHA256 "${CMAKE_CURRENT_SOURCE_DIR}/timeline/web/${file}" digest)
  file(CONFIGURE OUTPUT "digests/${file}" CONTENT "${digest}")
endforeach()
streamproof_embed(report NAME web_files NAMESPACE streamproof::report::timeline
                  BASE timeline/web FILES ${web})
streamproof_embed(report NAME web_digests NAMESPACE streamproof::report::timeline
                  BASE "${CMAKE_CURRENT_BINARY_DIR}/digests" FILES ${web})
