# Stands in for Vivado under tclsh: `tclsh vivado.tcl -mode batch ... -source SCRIPT`.
# It knows only the commands and options that the scripts may use, and the pins of their
# cells, and it refuses a block design with an input left open. It shows nothing about Vivado itself.
set script [lindex $argv [expr {[lsearch $argv -source] + 1}]]
set options {
    create_project {-force -part} add_files {-norecurse} update_compile_order {-fileset}
    ipx::package_project {-root_dir -vendor -library -taxonomy -force} ipx::current_core {}
    ipx::associate_bus_interfaces {-busif -clock} ipx::create_xgui_files {} ipx::update_checksums {}
    ipx::save_core {} close_project {} current_fileset {} current_project {} set_param {}
    set_property {-dict} get_property {} get_board_parts {-quiet -latest_file_version}
    update_ip_catalog {} create_bd_design {} get_ipdefs {-all -filter} create_bd_cell {-type -vlnv}
    apply_bd_automation {-rule -config} get_bd_pins {} get_bd_intf_pins {} connect_bd_net {}
    connect_bd_intf_net {} assign_bd_address {} validate_bd_design {} save_bd_design {}
    get_files {} make_wrapper {-files -top} launch_runs {-to_step -jobs} wait_on_run {} get_runs {}
    open_run {} report_utilization {-hierarchical -file} report_timing_summary {-file}
    get_timing_paths {-setup -hold -max_paths} set_msg_config {-id -new_severity}
    ipx::remove_segment {-quiet} ipx::get_address_spaces {-of_objects}
}
set pins {
    processing_system7 {FCLK_CLK0 FCLK_RESET0_N M_AXI_GP0 M_AXI_GP0_ACLK S_AXI_HP0 S_AXI_HP0_ACLK}
    zynq_ultra_ps_e {pl_clk0 pl_resetn0 M_AXI_HPM0_FPD maxihpm0_fpd_aclk S_AXI_HP0_FPD saxihp0_fpd_aclk}
    clk_wiz {clk_in1 resetn clk_out1 locked}
    proc_sys_reset {slowest_sync_clk ext_reset_in dcm_locked interconnect_aresetn peripheral_aresetn}
    smartconnect {S00_AXI M00_AXI aclk aresetn}
}
set open_pins {}
set all_pins {}

proc after_option {arguments name} { lindex $arguments [expr {[lsearch $arguments $name] + 1}] }
proc write_text {path text} {
    file mkdir [file dirname $path]
    set file [open $path w]; puts -nonewline $file $text; close $file
}

proc mocked {command args} {
    global options pins open_pins all_pins env mock
    foreach word $args {
        if {[regexp {^-[a-z_]+$} $word] && $word ni [dict get $options $command]} {
            error "$command has no option $word"
        }
    }
    switch -- $command {
        create_project { set mock(project) [lindex $args 2] }
        add_files { if {![info exists mock(sources)]} { set mock(sources) [lindex $args end] } }
        set_property { if {[lindex $args 0] eq "top"} { set mock(top) [lindex $args 1] } }
        ipx::package_project {
            # The IP's folder must be enough to compile it, and to fill its memories.
            set here [pwd]
            cd [file dirname [lindex $mock(sources) 0]]
            exec iverilog -o ../ip.vvp -s $mock(top) {*}[lsearch -all -inline $mock(sources) *.v]
            if {[set told [exec vvp -n ../ip.vvp]] ne ""} { error $told }
            cd $here
            set mock(vlnv) "[after_option $args -vendor]:[after_option $args -library]:$mock(top):1.0"
            dict set pins $mock(top) {ap_clk ap_rst_n s_axi_control m_axi}
        }
        get_board_parts { return [lsearch -all -inline $env(MOCK_BOARDS) [lindex $args end]] }
        get_ipdefs { return [string map {* 1.0} [lindex $args 1]] }
        create_bd_cell {
            set vlnv [after_option $args -vlnv]
            if {![string match xilinx.com:ip:* $vlnv] && $vlnv ne $mock(vlnv)} { error "no IP $vlnv" }
            foreach pin [dict get $pins [lindex [split $vlnv :] 2]] {
                lappend open_pins [lindex $args end]/$pin
                lappend all_pins [lindex $args end]/$pin
            }
        }
        get_bd_pins - get_bd_intf_pins { if {[lindex $args 0] ni $all_pins} { error "no pin $args" } }
        connect_bd_net - connect_bd_intf_net {
            foreach pin $args { set open_pins [lsearch -all -inline -exact -not $open_pins $pin] }
        }
        validate_bd_design { if {[llength $open_pins]} { error "not connected: $open_pins" } }
        launch_runs {
            write_text $mock(project)/system.runs/impl_1/system_wrapper.bit "a bitstream"
            write_text $mock(project)/system.gen/sources_1/bd/system/hw_handoff/system.hwh "a hand-off"
        }
        report_utilization - report_timing_summary { write_text [after_option $args -file] "a report" }
        make_wrapper { return system_wrapper.v }
        get_timing_paths { return [string trimleft [lindex $args 0] -] }
        get_property {
            if {$args eq "SLACK setup"} { return $env(MOCK_SLACK) }
            return [dict get {
                PROGRESS 100% SLACK 0.02 REQUIREMENT 10.0
                STARTPOINT_PIN {system_i/accelerator/inst/control/clear_reg/C}
                ENDPOINT_PIN {system_i/accelerator/inst/accelerator/MVAU_hls_0/core/total_reg[3]/D}
            } [lindex $args 0]]
        }
    }
    return [lindex $args end]
}

namespace eval ipx {}
foreach command [dict keys $options] { interp alias {} $command {} mocked $command }
if {[catch {source $script} message]} { puts "ERROR: $message"; exit 1 }
