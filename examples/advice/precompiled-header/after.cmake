target_precompile_headers(precompiled-header-after PRIVATE <algorithm> <iostream> <map> <vector>)
